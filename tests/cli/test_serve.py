import socket

import pytest
from click.testing import CliRunner

from tests.support.proxy import RunningProxy
from tests.support.services import free_port
from toolmend.cli import main


@pytest.fixture
def complaint(tmp_path):
    def run(*flags):
        safe = [
            "--upstream",
            "http://127.0.0.1:1",
            "--port",
            "0",
            "--admin-port",
            "0",
            "--audit",
            tmp_path / "a.db",
        ]
        outcome = CliRunner().invoke(main, ["serve", *map(str, [*safe, *flags])])
        assert outcome.exit_code == 1 and outcome.output.count("\n") == 1, outcome.output
        return outcome.output

    return run


def test_it_starts_with_the_line_to_export(proxy):
    assert proxy.stderr.startswith(f"export ANTHROPIC_BASE_URL={proxy.url}\n")


def test_flags_can_come_from_the_environment_but_the_base_url_does_not(upstream):
    with RunningProxy(
        upstream.url, env={"TOOLMEND_HOST": "127.0.0.2", "ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}
    ) as proxy:
        assert proxy.url.startswith("http://127.0.0.2:")
        assert proxy.http.get("/v1/models").status_code == 200


@pytest.mark.parametrize("flag", ["--port", "--admin-port"])
def test_a_taken_port(complaint, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is already in use; choose another with {flag}." in complaint(flag, port)


@pytest.mark.parametrize(
    "url", ["localhost:9", "ftp://localhost", "http://", "http://localhost:x", "http://u:secret@localhost"]
)
def test_a_bad_upstream(complaint, url):
    said = complaint("--upstream", url)
    assert "upstream" in said and "secret" not in said


def test_an_upstream_that_is_the_proxy(complaint):
    port = free_port()
    assert "itself" in complaint("--port", port, "--upstream", f"http://localhost:{port}")


def test_a_bad_policy_or_ca_file(complaint, tmp_path):
    (tmp_path / "bad").write_text("version: 1\nmoed: fix\n")
    assert "moed" in complaint("--policy", tmp_path / "bad")
    assert "certificates" in complaint("--ca-file", tmp_path / "bad")
