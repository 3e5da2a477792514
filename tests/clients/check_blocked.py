"""Real clients go on after a blocked call, under `on_deny: continue`. `make clients` runs this file.

The stand-in binds thinking to all before it, so a job ends only if the call is restored alike on every turn.
"""

import socket
import subprocess

import pytest

from tests.clients.check_clients import SCRIPTS, TOOLS, call_for, command_for
from tests.support.proxy import RunningProxy
from toolmend.testing import StandIn

REASON = "There is no such city."
POLICY = f"""\
version: 1
tools:
  on_deny: continue
  deny_calls:
    - {{tools: [get_weather], when: 'input.city == "Atlantis"', reason: {REASON}}}
    - {{tools: [Bash], when: 'input.command.contains("Atlantis")', reason: {REASON}}}
"""


@pytest.fixture(scope="module")
def api():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this with `make clients`"
    with StandIn() as api:
        yield api


@pytest.fixture(scope="module")
def proxy(api):
    with RunningProxy(api.url, policy=POLICY) as proxy:
        yield proxy


def run_job(api, proxy, client, folder, *turns):
    prompt = f"What is the weather, {client}, in {len(turns)} turns?"
    api.script(prompt, *([call_for(client, city) for city in cities] for cities in turns))
    api.received.clear()
    command, needed = command_for(client, proxy.url, prompt)
    path = f"{TOOLS / 'node/bin'}:/usr/bin:/bin"
    environment = {"HOME": str(folder), "PATH": path, "ANTHROPIC_API_KEY": "test-key", **needed}
    return subprocess.run(
        command, env=environment, cwd=folder, input="", capture_output=True, text=True, timeout=180
    )


def blocks(api, kind):
    last = [each for each in api.received if each.path == "/v1/messages"][-1].json()
    contents = (each["content"] for each in last["messages"] if isinstance(each.get("content"), list))
    return [block for content in contents for block in content if block["type"] == kind]


@pytest.mark.parametrize("client", [*SCRIPTS, "claude-code"])
def test_the_model_reads_the_reason_and_tries_another_way(api, proxy, client, tmp_path):
    run = run_job(api, proxy, client, tmp_path, ["Atlantis", "Lisbon"], ["Porto"])
    assert run.returncode == 0, run.stdout + run.stderr
    assert run.stdout.startswith("The tools said: 18 C in Porto.")
    blocked = blocks(api, "tool_use")[0]
    assert (blocked["name"], blocked["input"]) == call_for(client, "Atlantis")
    (answer,) = [each for each in blocks(api, "tool_result") if each["tool_use_id"] == blocked["id"]]
    assert answer["is_error"] and answer["content"].endswith(f"so it did not run. {REASON}]")
    assert len(blocks(api, "thinking")) == 2
    assert not any(b"toolmend_blocked" in each.body for each in api.received)


@pytest.mark.parametrize("client", [*SCRIPTS, "claude-code"])
def test_all_but_pydantic_ai_go_on_after_two_in_a_row(api, proxy, client, tmp_path):
    run = run_job(api, proxy, client, tmp_path, ["Atlantis"], ["Atlantis"], ["Porto"])
    if client == "pydantic-ai":
        assert run.returncode == 1 and "exceeded max retries" in run.stderr
    else:
        assert run.stdout.startswith("The tools said: 18 C in Porto."), run.stdout + run.stderr
