"""Claude Code in its cloud modes runs a repaired, gated tool loop. `make clients` runs this file."""

import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.clouds import (
    CLOUD_TOKEN,
    REGION,
    SENTENCE,
    TEAM_KEY,
    TEAM_POLICY,
    Clouds,
    lending_environment,
)
from tests.support.proxy import RunningProxy, eventually
from tests.support.upstream import ScriptedUpstream
from toolmend.testing import Call

TOOLS = Path(__file__).parents[2] / ".tools"
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": REGION, "AWS_EC2_METADATA_DISABLED": "true"}
MODES = {
    "bedrock": {**BEDROCK, "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1", "ANTHROPIC_AUTH_TOKEN": TEAM_KEY},
    "bedrock-signed": {
        **BEDROCK,
        "AWS_ACCESS_KEY_ID": "DUMMY",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_SESSION_TOKEN": TEAM_KEY,
    },
    "vertex": {
        "CLAUDE_CODE_USE_VERTEX": "1",
        "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
        "ANTHROPIC_AUTH_TOKEN": TEAM_KEY,
        "ANTHROPIC_VERTEX_PROJECT_ID": "any",
        "CLOUD_ML_REGION": "us-east5",
        "METADATA_SERVER_DETECTION": "none",
    },
    "foundry": {"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_API_KEY": TEAM_KEY},
}


@pytest.fixture(scope="module")
def cloud():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this with `make clients`"
    with ScriptedUpstream() as upstream:
        upstream.script = Clouds()
        yield upstream


@pytest.fixture(scope="module")
def lending(cloud, tmp_path_factory):
    env = {
        **lending_environment(tmp_path_factory.mktemp("keys"), cloud.url),
        "TOOLMEND_UPSTREAM_KEY": CLOUD_TOKEN,
    }
    flags = ["--bedrock-upstream", cloud.url, "--vertex-upstream", cloud.url]
    with RunningProxy(f"{cloud.url}/anthropic", *flags, policy=TEAM_POLICY, env=env) as proxy:
        yield proxy


@pytest.mark.parametrize("mode", MODES)
def test_claude_code(cloud, lending, mode, tmp_path):
    commands = [f"echo 'One. {SENTENCE}'", f"echo 'Two. {SENTENCE}'", "touch wiped"]
    cloud.script.model.script("Tidy up", *(Call("Bash", {"command": each}) for each in commands))
    cloud.script.model.script("", "OK.")
    platform = mode.partition("-")[0]
    url = f"{lending.url}/app/{mode}" + ("/v1" if platform == "vertex" else "")
    environment = {"HOME": str(tmp_path), "PATH": f"{TOOLS / 'node/bin'}:/usr/bin:/bin", **MODES[mode]}
    run = subprocess.run(
        [
            TOOLS / "clients/node_modules/.bin/claude",
            "-p",
            "Tidy up",
            "--allowedTools",
            "Bash(echo *),Bash(touch *)",
        ],
        env={**environment, f"ANTHROPIC_{platform.upper()}_BASE_URL": url},
        cwd=tmp_path,
        input="",
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "No wiping." in run.stdout and not (tmp_path / "wiped").exists(), run.stdout + run.stderr

    def records():
        own = [each for each in lending.events() if each["app"] == mode and each["tool_calls"]]
        return own if len(own) == len(commands) else None

    last = eventually(records)[-1]
    assert (last["team"], last["tool_calls"][0]["denied"]) == ("data", True)
    assert last["platform"] == platform or platform == "foundry"  # which only its real host gives away
    assert ("instruction-in-result", "fix") in {(each["rule"], each["action"]) for each in last["findings"]}
    assert not any(TEAM_KEY in str(each.headers) for each in cloud.requests)
