"""Clients that offer an upgrade to HTTP/2. `make clients` runs this file."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.policies import call, request, result, tool, turn
from tests.support.proxy import RunningProxy
from toolmend.testing import StandIn

HERE = Path(__file__).parent
JAVA = HERE.parents[1] / ".tools/java/bin/java"
HEADERS = ("x-api-key: test-key", "anthropic-version: 2023-06-01", "content-type: application/json")


@pytest.fixture(scope="module")
def url():
    with StandIn() as api, RunningProxy(api.url) as proxy:
        yield f"{proxy.url}/v1/messages"


@pytest.mark.parametrize("size", [10, 3_000_000])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("client", ["java", "curl"])
def test_the_whole_body_arrives_and_is_repaired(url, client, stream, size, tmp_path):
    history = turn("assistant", call("look")), turn("user", "Here:", result("Seen."))
    body = tmp_path / "request.json"
    body.write_text(json.dumps(request(*history, tools=[tool("look")], stream=stream)).ljust(size))
    commands = {
        "java": [JAVA, HERE / "JavaClient.java", url, body],
        "curl": [
            "curl",
            "-sS",
            "--http2",
            *(f"-H{each}" for each in HEADERS),
            "--data-binary",
            f"@{body}",
            url,
        ],
    }
    run = subprocess.run(
        commands[client], capture_output=True, text=True, timeout=60, env={"PATH": "/usr/bin"}
    )
    assert "Seen." in run.stdout and "end_turn" in run.stdout, run.stdout + run.stderr
