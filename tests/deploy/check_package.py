"""toolmend as a user installs it: outside the checkout, with no extras. See `make package-check`.

It runs on Python 3.11 and on the newest at hand, or on the interpreters that PYTHONS lists.
"""

import html
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tomllib
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest

from tests.support.proxy import clean_environment, eventually
from toolmend.testing.server import StandIn

ROOT = Path(__file__).parents[2]
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def interpreters():
    if chosen := os.environ.get("PYTHONS"):
        return chosen.split()
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    on_path = (shutil.which(f"python3.{minor}") for minor in range(11, 20))
    by_minor = {}
    for python in (*filter(None, on_path), *pyenv.glob("versions/3.*/bin/python3"), sys.executable):
        said = subprocess.run([python, "--version"], capture_output=True, text=True).stdout
        if found := re.fullmatch(r"Python 3\.(\d+)\.\d+\n", said):
            by_minor[int(found[1])] = str(python)
    assert 11 in by_minor, "Python 3.11 is not here; list others in PYTHONS"
    return sorted({by_minor[11], by_minor[max(by_minor)]})


class Installed:
    def __init__(self, python, source, folder):
        self.folder = folder
        self.bin = folder / "venv" / "bin"
        subprocess.run([python, "-m", "venv", folder / "venv"], check=True)
        pip = [self.bin / "pip", "--quiet"]
        if source == "wheel":
            subprocess.run([*pip, "wheel", "--no-deps", ROOT], cwd=folder, check=True)
        target = next(folder.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
        subprocess.run([*pip, "install", target], cwd=folder, check=True)
        environment = clean_environment(HOME=str(folder), XDG_DATA_HOME=str(folder / "data"))
        environment.pop("PYTHONPATH", None)
        self._options = {"cwd": folder, "env": environment}

    def run(self, *arguments, status=0):
        command = [self.bin / "toolmend", *arguments]
        run = subprocess.run(command, **self._options, capture_output=True, text=True, timeout=120)
        assert run.returncode == status, run.stdout + run.stderr
        return run.stdout + run.stderr

    @contextmanager
    def serving(self, *arguments, until):
        """Gives the groups of `until`, once the command has printed it."""
        output = self.folder / "output"
        with output.open("w") as file:
            process = subprocess.Popen(
                [self.bin / "toolmend", *arguments], **self._options, stdout=file, stderr=file
            )

        def started():
            assert process.poll() is None, output.read_text()
            return re.search(until, output.read_text(), re.DOTALL)

        try:
            yield eventually(started, 120).groups()
        finally:
            process.terminate()
            process.wait(60)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((python, source), id=f"{source}-{python}", marks=pytest.mark.xdist_group(f"{source}{n}"))
        for n, python in enumerate(interpreters())
        for source in ("wheel", "git")
    ],
)
def installed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    yield Installed(*request.param, folder)
    shutil.rmtree(folder)


def test_the_version(installed):
    assert installed.run("--version") == f"toolmend {VERSION}\n"


def test_one_import_name_with_types(installed):
    [record] = installed.folder.glob("venv/lib/*/site-packages/toolmend-*.dist-info/RECORD")
    paths = [line.partition(",")[0] for line in record.read_text().splitlines()]
    assert {path.partition("/")[0] for path in paths} == {"..", "toolmend", record.parent.name}
    assert "toolmend/py.typed" in paths


def test_every_command_loads(installed):
    commands = re.findall(r"^  (\w+) ", installed.run("--help").partition("Commands:")[2], re.MULTILINE)
    assert len(commands) >= 9


def test_the_demo(installed):
    assert "result-not-first=fix" in installed.run("demo")


def test_serve_with_a_new_policy_and_a_new_store(installed):
    installed.run("policy", "init", "policy.yaml")
    installed.run("policy", "check", "policy.yaml")
    request = {"model": "claude-opus-5-6", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    headers = {"x-api-key": "key", "anthropic-version": "2023-06-01"}
    with StandIn() as api:
        flags = ["--upstream", api.url, "--port", "0", "--admin-port", "0", "--policy", "policy.yaml"]
        with installed.serving("serve", *flags, "--audit", "new.db", until=r"BASE_URL=(\S+)\n") as [url]:
            reply = httpx.post(f"{url}/v1/messages", json=request, headers=headers, timeout=60)
    assert reply.status_code == 200
    with closing(sqlite3.connect(installed.folder / "new.db")) as store:
        stored = store.execute("select request_id from exchanges").fetchall()
    assert stored == [(reply.headers["toolmend-request-id"],)]
    installed.run("audit", "verify", "--audit", "new.db")


def test_the_dashboard_with_its_files(installed):
    with (
        installed.serving("demo", "--dashboard", until=r"Dashboard: (\S+)\n") as [url],
        httpx.Client(base_url=url, timeout=60, follow_redirects=True) as http,
    ):
        page = http.get("/").raise_for_status().text
        links = set(re.findall(r'(?:href|src)="(?!data:|#)([^"]+)"', page))
        assert any(".css" in link for link in links)
        for link in links:
            http.get(html.unescape(link)).raise_for_status()


@pytest.mark.parametrize(
    ("extra", "option"),
    [("postgres", "--audit=postgresql://127.0.0.1:1/audit"), ("redis", "--redis=redis://127.0.0.1:1")],
)
def test_a_missing_extra_names_the_command(installed, extra, option):
    flags = ["--upstream=http://127.0.0.1:1", "--port=0", "--admin-port=0", "--audit=unused.db", option]
    [said] = installed.run("serve", *flags, status=1).splitlines()
    assert f"pip install '.[{extra}]'" in said
