"""An application's tool loop, and its tests against the stand-in API. Run it with pytest; it needs no key."""

import anthropic
import pytest

import toolmend
from toolmend.testing import Call, Failure, StandIn

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"name": "get_weather", "description": "Today's weather in a city.", "input_schema": CITY}]


def ask(client: anthropic.Anthropic, question: str, *, max_calls: int = 10) -> str:
    """The loop under test. It has a bug: calls past `max_calls` get no result."""
    messages: list = [{"role": "user", "content": question}]
    while True:
        reply = client.messages.create(model="claude-opus-5", max_tokens=999, tools=TOOLS, messages=messages)
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            return reply.content[-1].text
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": f"18 C in {call.input['city']}"}
            for call in calls[:max_calls]
        ]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


BOTH_CITIES = [Call("get_weather", {"city": "Lisbon"}), Call("get_weather", {"city": "Porto"})]


def test_the_loop_answers_every_call(claude_api: StandIn) -> None:
    claude_api.script("Lisbon or Porto?", BOTH_CITIES, "Either is fine.")
    assert ask(anthropic.Anthropic(), "Lisbon or Porto?") == "Either is fine."
    results = claude_api.received[-1].json()["messages"][-1]["content"]
    assert [result["content"] for result in results] == ["18 C in Lisbon", "18 C in Porto"]


def test_a_dropped_result_is_refused_unless_it_is_repaired(claude_api: StandIn) -> None:
    claude_api.script("Lisbon or Porto?", BOTH_CITIES, "Lisbon.")
    with pytest.raises(anthropic.BadRequestError, match="without `tool_result` blocks"):
        ask(anthropic.Anthropic(), "Lisbon or Porto?", max_calls=1)
    repairing = anthropic.Anthropic(middleware=[toolmend.middleware()])
    assert ask(repairing, "Lisbon or Porto?", max_calls=1) == "Lisbon."


def test_an_outage_reaches_the_caller(claude_api: StandIn) -> None:
    claude_api.script("", Failure(529, "Overloaded"))  # any prompt
    with pytest.raises(anthropic.APIStatusError, match="Overloaded"):
        ask(anthropic.Anthropic(max_retries=0), "Is it raining?")
