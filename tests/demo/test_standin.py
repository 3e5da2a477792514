import subprocess
import sys

import anthropic
import httpx
import pytest

from toolmend.testing.model import Call, Failure
from toolmend.testing.server import StandIn

TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("look", "listen")]
THREADS = ["message-threads-2026-08-12"]


@pytest.fixture(scope="module")
def api():
    with StandIn() as api:
        yield api


@pytest.fixture(scope="module")
def client(api):
    with anthropic.Anthropic(base_url=api.url, api_key="any", max_retries=0) as client:
        yield client


def ask(prompt="Hi", **fields):
    messages = [{"role": "user", "content": prompt}]
    return {"model": "claude-opus-5-6", "max_tokens": 99, "tools": TOOLS, "messages": messages, **fields}


def results(reply):
    calls = [block for block in reply.content if block.type == "tool_use"]
    content = [{"type": "tool_result", "tool_use_id": call.id, "content": call.name} for call in calls]
    return {"role": "user", "content": content}


def extended(request, reply):
    turn = {"role": "assistant", "content": reply.content}
    return {**request, "messages": [*request["messages"], turn, results(reply)]}


def test_a_script_plays_the_same_plain_and_streamed(api, client):
    api.model.script("Go", [Call("look", {"at": "São Paulo, from above"})], "Two  words\n")
    plain = client.messages.create(**ask("Go"))
    with client.messages.stream(**ask("Go")) as stream:
        streamed = stream.get_final_message()
    assert plain.content[0].input == streamed.content[0].input == {"at": "São Paulo, from above"}
    assert plain.usage == streamed.usage
    with client.messages.stream(**extended(ask("Go"), plain)) as stream:
        assert stream.get_final_text() == "Two  words\n"


def test_errors_come_in_the_apis_envelope(api, client):
    api.model.script("Fail", Failure(529, "Overloaded"))
    with pytest.raises(anthropic.APIStatusError, match="overloaded_error"):
        client.messages.create(**ask("Fail"))
    with pytest.raises(anthropic.BadRequestError, match="non-empty"):
        client.messages.create(**ask(""))
    with pytest.raises(anthropic.NotFoundError):
        client.models.retrieve("nothing")
    assert httpx.post(f"{api.url}/v1/messages", json=ask()).status_code == 401
    assert httpx.post(f"{api.url}/v1/messages", content="{", headers={"x-api-key": "k"}).status_code == 400


def test_the_cache_is_read_until_the_prefix_changes(client):
    request = ask(system="Cache me. " * 500, cache_control={"type": "ephemeral"})
    first = client.messages.create(**request)
    assert first.usage.cache_read_input_tokens == 0 < first.usage.cache_creation_input_tokens
    longer = extended(request, first)
    second = client.messages.create(**longer).usage
    assert second.cache_read_input_tokens == first.usage.cache_creation_input_tokens
    for change in ({"tools": TOOLS[::-1]}, {"tool_choice": {"type": "none"}}, {"model": "claude-opus-5"}):
        assert client.messages.create(**longer | change).usage.cache_read_input_tokens == 0


def test_a_short_prompt_is_not_cached(client):
    usage = client.messages.create(**ask(cache_control={"type": "ephemeral"})).usage
    assert usage.cache_creation_input_tokens == 0 < usage.input_tokens


def test_thinking_is_bound_to_what_came_before_it(client):
    request = ask(thinking={"type": "adaptive"})
    longer = extended(request, client.messages.create(**request))
    same = [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]
    longer["messages"][0] = {"role": "user", "content": same}
    assert client.messages.create(**longer).stop_reason == "end_turn"
    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        client.messages.create(**longer, system="New")
    assert client.messages.create(**longer | {"model": "claude-opus-5"}, system="New").content


def test_a_thread_is_judged_whole_and_continued_once(client):
    first = client.beta.messages.create(**ask(), thread={"type": "create"}, betas=THREADS)

    def resume(message, previous=first.id, model="claude-opus-5-6"):
        thread = {"type": "continue", "previous_message_id": previous}
        return client.beta.messages.create(
            model=model, max_tokens=99, messages=[message], thread=thread, betas=THREADS
        )

    with pytest.raises(anthropic.BadRequestError, match="without `tool_result`"):
        resume({"role": "user", "content": "No results"})
    with pytest.raises(anthropic.BadRequestError, match="thread_fingerprint_mismatch"):
        resume(results(first), model="claude-opus-5")
    with pytest.raises(anthropic.NotFoundError, match="thread_not_found"):
        resume(results(first), previous="msg_0")
    assert resume(results(first)).content[0].text == "The tools said: look; listen"
    with pytest.raises(anthropic.BadRequestError, match="thread_already_continued"):
        resume(results(first))


def test_a_batch_judges_each_item_and_gives_an_absolute_url(api, client):
    items = [{"custom_id": "good", "params": ask()}, {"custom_id": "bad", "params": ask("")}]
    batch = client.messages.batches.create(requests=items)
    assert client.messages.batches.retrieve(batch.id).results_url.startswith(f"{api.url}/v1/")
    outcomes = {line.custom_id: line.result.type for line in client.messages.batches.results(batch.id)}
    assert outcomes == {"good": "succeeded", "bad": "errored"}


def test_a_prompt_is_found_inside_a_template_and_the_longest_wins(claude_api):
    claude_api.script("rain", "Short.")
    claude_api.script("rain in Porto", Call("look", {}), "Long.")
    client = anthropic.Anthropic()
    assert client.messages.create(**ask("Question: rain?")).content[0].text == "Short."
    request = ask("Question: rain in Porto?")
    assert (
        client.messages.create(**extended(request, client.messages.create(**request))).content[0].text
        == "Long."
    )
    with pytest.raises(TypeError, match="A step is"):
        claude_api.script("rain", {"name": "look"})


def test_the_plugin_loads_nothing_for_a_suite_that_does_not_use_it():
    code = "import sys, pytest; had = {*sys.modules}\n"
    code += "import toolmend.testing.plugin; print(*{*sys.modules} - had)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert sorted(loaded.split()) == ["toolmend", "toolmend.testing", "toolmend.testing.plugin"]
