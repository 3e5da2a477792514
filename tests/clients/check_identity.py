"""Claude Code signs in with a token from a local issuer, and meets a denied beta and a spent budget."""

import json
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.issuer import USER, LocalIssuer
from tests.support.policies import policy_text
from tests.support.proxy import RunningProxy, eventually
from toolmend.testing import Call, StandIn

TOOLS = Path(__file__).parents[2] / ".tools"
UPSTREAM_KEY = "sk-ant-the-organisations-key"
DENIED_BETAS = ["interleaved-thinking-*", "context-management-*"]
TEAMS = {
    "data": {"groups": ["data-eng"]},
    "plain": {"groups": ["plain"], "betas": {"deny": DENIED_BETAS}},
    "spent": {"groups": ["spent"], "limits": {"per_user": {"dollars_per_month": 0}}},
}


@pytest.fixture(scope="module")
def issuer():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this with `make clients`"
    with LocalIssuer() as issuer:
        yield issuer


@pytest.fixture(scope="module")
def api():
    with StandIn() as api:
        api.script("Greet", [Call("Bash", {"command": "echo hello"})])
        yield api


@pytest.fixture(scope="module")
def proxy(api, issuer):
    text = policy_text(identity=issuer.settings, teams=TEAMS, unknown_keys="reject")
    with RunningProxy(api.url, policy=text, env={"TOOLMEND_UPSTREAM_KEY": UPSTREAM_KEY}) as proxy:
        yield proxy


@pytest.fixture
def claude(api, proxy, tmp_path, request):
    """Runs it with the manual's settings. Its helper prints each token in turn, and then repeats the last."""

    def run(*tokens):
        api.received.clear()
        (tmp_path / "tokens").write_text("\n".join(tokens) + "\n")
        helper = f"head -n 1 {tmp_path}/tokens && sed -i '1{{$!d}}' {tmp_path}/tokens"
        app = request.node.name[:60]
        env = {"ANTHROPIC_BASE_URL": f"{proxy.url}/app/{app}", "CLAUDE_CODE_API_KEY_HELPER_TTL_MS": "300000"}
        (tmp_path / ".claude").mkdir()
        (tmp_path / ".claude/settings.json").write_text(json.dumps({"apiKeyHelper": helper, "env": env}))
        done = subprocess.run(
            [TOOLS / "clients/node_modules/.bin/claude", "-p", "Greet", "--allowedTools", "Bash(echo *)"],
            env={
                "HOME": str(tmp_path),
                "PATH": "/usr/bin:/bin",
                "ANTHROPIC_BASE_URL": env["ANTHROPIC_BASE_URL"],
            },
            cwd=tmp_path,
            input="",
            capture_output=True,
            text=True,
            timeout=180,
        )

        def records():
            return [each for each in proxy.events() if (each["app"], each["route"]) == (app, "messages")]

        eventually(lambda: records() and (done.returncode or records()[-1]["stop_reason"] == "end_turn"))
        return done, records()

    return run


def test_the_helpers_token_is_renewed_after_a_401_and_never_forwarded(claude, issuer, api, proxy):
    token = issuer.token()
    done, records = claude(issuer.token(exp=int(time.time()) - 5), token)
    assert (done.returncode, done.stdout.strip()) == (0, "The tools said: hello"), done.stderr
    assert [each["status"] for each in records] == [401, 200, 200]
    assert {(each["team"], each["user"], each["user_verified"]) for each in records[1:]} == {
        ("data", USER, True)
    }
    for each in api.received:
        assert UPSTREAM_KEY in str(each.headers) and token not in str(each.headers)
    assert token not in proxy.stdout


def test_it_drops_denied_betas_and_carries_on(claude, issuer, api):
    done, records = claude(issuer.token(groups=["plain"]))
    assert (done.returncode, done.stdout.strip()) == (0, "The tools said: hello"), done.stderr
    refused = [each for each in records if each["status"] != 200]
    assert 1 <= len(refused) <= len(DENIED_BETAS)
    assert {found["rule"] for each in refused for found in each["findings"]} == {"denied-beta"}
    assert {each["model"] for each in records if each["status"] == 200} == {"claude-opus-5-6"}  # its default
    for each in api.received:
        assert not any(beta.rstrip("*") in each.headers["anthropic-beta"] for beta in DENIED_BETAS)


def test_it_shows_a_spent_budget_and_does_not_wait(claude, issuer):
    done, records = claude(issuer.token(groups=["spent"]))
    assert done.returncode == 1
    assert "The limit of $0 a month for each user is reached" in done.stdout
    assert [each["status"] for each in records] == [429]
