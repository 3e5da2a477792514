"""Every piece of advice here was read against its request. Anything new is a false alarm until it is."""

import json
from collections import defaultdict

import toolmend
from tests.support.advice import advice, real_requests
from tests.support.reference_data import needs_reference_data, recorded
from toolmend.engine.gate.advice import check_calls
from toolmend.wire.reply import Reply
from toolmend.wire.request import Request

pytestmark = needs_reference_data


def test_advice_on_requests():
    places = defaultdict(list)
    for body in real_requests():
        for finding in advice(body):
            value = json.loads(body)
            for key in finding.path.split("."):
                value = value[int(key) if key.isdigit() else key]
            places[finding.rule].append(value)
    assert all(
        not tool.get("description") for tool in places.pop("missing-description") if isinstance(tool, dict)
    )
    # The captures' prose was replaced by filler.
    assert all(text.startswith("lorem") for text in places.pop("similar-descriptions"))
    assert all(schema == {"type": "object"} for schema in places.pop("generic-schema"))
    for result in places.pop("instruction-in-result"):
        assert "<system-reminder>" in str(result) or "before answering" in str(result)
    assert set(places) == {"reused-id"}


def test_advice_on_replies():
    policy, found, calls = toolmend.Policy(), [], 0
    for exchange in recorded():
        reply, body = Reply(), exchange["response"].encode()
        if body.startswith(b"event:"):
            for frame in body.split(b"\n\n"):
                reply.read_event(frame + b"\n\n")
        else:
            reply.read_message(body)
        if reply.calls:
            calls += len(reply.calls)
            found += check_calls(reply.calls, Request(exchange["request"].encode()).offered_tools, policy)
    assert calls > 100
    # One call sent `ticker` for `symbol`, and its application refused it too.
    assert [finding.rule for finding in found] == ["invented-parameter", "invalid-argument"]
