"""Promises 1 to 5, on random histories. The judge is the stand-in API, which shares no code with us."""

import json
import os
import random
import re
from unittest import mock

from hypothesis import assume, given, settings
from hypothesis import strategies as st

import toolmend
from tests.support.histories import KEY, LISTED, Conversation
from toolmend.policy.loading import parse_policy
from toolmend.testing.validation import refusal

TOKEN = re.compile(r"(?:USER|MODEL|TOOL|APP)\d+\.")


def policy(**keys):
    listed = [{"tools": ["act"], "text": LISTED, "to": "system"}]
    with mock.patch.dict(os.environ, TOOLMEND_INSTRUCTION_KEYS=KEY):
        return parse_policy(json.dumps({"version": 1, "instructions": listed, **keys}).encode())


DEFAULT = policy()
OPTED_IN = policy(rules={"reused-id": "fix", "empty-assistant": "fix"})

randoms = st.randoms(use_true_random=True)
valid = randoms.map(lambda random: Conversation(random).request)
broken = randoms.map(lambda random: Conversation(random).damage(random.randint(1, 6)).request)
policies = st.sampled_from([DEFAULT, OPTED_IN])
many = settings(max_examples=int(os.environ.get("PROPERTY_EXAMPLES", 100)))


def repaired(request, policy):
    review = toolmend.review(request, policy)
    assert not review._crashes
    assume(not review.refusal)
    return json.loads(review.body)


def blocks_of(request):
    for message in request["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            yield message["role"], block


def without_markers(value):
    if isinstance(value, dict):
        return {key: without_markers(each) for key, each in value.items() if key != "cache_control"}
    return [without_markers(each) for each in value] if isinstance(value, list) else value


@many
@given(valid, st.sampled_from([None, 1]))
def test_a_valid_request_is_forwarded_byte_for_byte(request, indent):
    assert refusal(request) is None
    body = json.dumps(request, indent=indent).encode()
    review = toolmend.review(body, DEFAULT)
    assert (review.body, review.changed, review.refusal) == (body, False, None)


@many
@given(broken)
def test_what_is_not_repaired_keeps_its_bytes(request):
    unknown = b'{ "z":1.10,\t"big" : 123456789012345678901234567890, "s": "\\u00e9\\/" }'
    opening = (
        b'{"future": %s, "messages": [{"role":"user", "content":"Hi", "x": %s}, '
        b'{"role":"assistant","content":"Hi"},\n' % (unknown, unknown)
    )
    messages = json.dumps(request.pop("messages")).encode()
    review = toolmend.review(opening + messages[1:] + b", " + json.dumps(request).encode()[1:], DEFAULT)
    assert review.body.startswith(opening[: opening.rindex(b', {"role"')])


@many
@given(broken)
def test_observing_changes_and_refuses_nothing(request):
    body = json.dumps(request).encode()
    review = toolmend.review(body, policy(mode="observe"))
    assert (review.body, review.refusal) == (body, None)
    assert {finding.action for finding in review.findings} <= {"observe"}


@many
@given(broken, policies)
def test_the_api_accepts_what_is_forwarded(request, policy):
    error = refusal(repaired(request, policy)) or ""
    # Not ours to mend: thinking, a prefill, and `running` on a tool that the request does not define.
    excused = "`thinking`|prefill|a custom tool that the request defines"
    if {"role": "assistant", "content": []} in request["messages"]:
        # This may be the turn that should open with a server result, and no repair for that is known.
        excused += "|`web_search_tool_result`"
    assert not error or re.search(excused, error), error


@many
@given(broken)
def test_only_what_the_api_would_refuse_is_changed(request):
    assume(refusal(request) is None)
    review = toolmend.review(request, DEFAULT)
    acted = {finding.rule for finding in review.findings if finding.action != "observe"}
    assert acted <= {"results-split", "instruction-in-result"}


@many
@given(broken, policies)
def test_nothing_is_lost(request, policy):
    assert set(TOKEN.findall(json.dumps(repaired(request, policy)))) == set(
        TOKEN.findall(json.dumps(request))
    )


@many
@given(broken, policies)
def test_thinking_is_never_edited_or_moved(request, policy):
    def thinking(body):
        return [(role, block) for role, block in blocks_of(body) if block["type"] == "thinking"]

    assert thinking(repaired(request, policy)) == thinking(request)


@many
@given(broken, policies)
def test_repair_is_idempotent(request, policy):
    once = repaired(request, policy)
    again = toolmend.review(once, policy)
    assert not again.changed and not again.refusal


@many
@given(broken, policies)
def test_the_repair_of_a_shorter_history_is_a_prefix(request, policy):
    findings = toolmend.review(request, policy).findings
    assume(not any("comes before its call" in finding.problem for finding in findings))
    whole = without_markers(repaired(request, policy)["messages"])
    messages = request["messages"]
    for cut in range(1, len(messages)):
        if messages[cut]["role"] == "assistant" != messages[cut - 1]["role"]:
            review = toolmend.review({**request, "messages": messages[:cut]}, policy)
            assert not review.refusal
            short = without_markers(json.loads(review.body)["messages"])
            assert short == whole[: len(short)]


@many
@given(broken, policies)
def test_tool_output_never_becomes_anyones_text(request, policy):
    for _, block in blocks_of(repaired(request, policy)):
        if block["type"] == "document":
            assert block["title"].startswith("Tool output")
        elif block["type"] != "tool_result":
            assert "TOOL" not in json.dumps(block)


def test_most_broken_histories_are_repaired_rather_than_refused():
    """The properties above skip refusals, so they would hold for a proxy that refused everything."""
    requests = [Conversation(random.Random(seed)).damage(3).request for seed in range(300)]
    reviews = [toolmend.review(request, DEFAULT) for request in requests]
    assert sum(review.changed for review in reviews) > 240
    assert sum(bool(review.refusal) for review in reviews) < 15
