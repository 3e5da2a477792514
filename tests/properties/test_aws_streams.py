"""Promises 1 and 6 on Bedrock's frames, as AWS's own decoder reads them."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.properties.test_streams import THINKING, chunks
from tests.support.clouds import FRAMES_TYPE, chunk, frame, in_aws_frames, read_as_boto3
from tests.support.policies import CALL_RULES, call, policy_text, turn
from tests.support.proxy import RunningProxy
from tests.support.upstream import events, message

PATH = "/model/anthropic.claude-opus-5/invoke-with-response-stream"
BODY = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": [turn("user", "Hi")]}
CALLS = [call("bash", "toolu_1", command="ls São"), call("bash", "toolu_2", command="rm -rf /")]
FRAMES = in_aws_frames(events(message(THINKING, {"type": "text", "text": "Olá ☀"}, CALLS[0])))
STREAM = b"".join(FRAMES)
BOUNDARIES = [len(b"".join(FRAMES[:count])) for count in range(len(FRAMES))]

cuts = st.lists(st.integers(0, len(STREAM)), max_size=20)


@pytest.fixture(scope="module")
def gated(_shared_upstream):
    with RunningProxy(_shared_upstream.url, policy=policy_text(tools=CALL_RULES)) as proxy:
        yield proxy


@pytest.fixture(params=["proxy", "gated"])
def relay(request, upstream):
    """Gives what a client gets of a stream that the upstream sends in these pieces."""
    proxy = request.getfixturevalue(request.param)

    def relay(pieces, politely=True):
        def script(peer):
            peer.start({"content-type": FRAMES_TYPE})
            peer.chunk(*pieces)
            peer.end() if politely else peer.hang_up()

        upstream.script = script
        return proxy.http.post(PATH, json=BODY).content

    return relay


def ends_in_an_exception(received):
    return read_as_boto3(received)[-1][0][":message-type"] == "exception"


@settings(max_examples=20)
@given(cuts)
def test_a_whole_stream_arrives_byte_for_byte(relay, offsets):
    assert relay(chunks(STREAM, offsets)) == STREAM


@settings(max_examples=30)
@given(st.integers(0, len(STREAM) - 1) | st.sampled_from(BOUNDARIES), cuts, st.booleans())
def test_a_broken_stream_ends_in_an_exception(relay, length, offsets, politely):
    received = relay(chunks(STREAM[:length], offsets), politely)
    before = read_as_boto3(received)[:-1]
    assert ends_in_an_exception(received) and before == read_as_boto3(STREAM)[: len(before)]


@settings(max_examples=30)
@given(st.integers(0, len(STREAM) - 1), st.integers(1, 255), cuts)
def test_a_damaged_byte_ends_the_stream_in_an_exception(relay, place, change, offsets):
    damaged = bytearray(STREAM)
    damaged[place] ^= change
    assert ends_in_an_exception(relay(chunks(bytes(damaged), offsets)))


def test_the_platforms_exception_is_the_last_word_and_an_error_in_a_chunk_gets_one(relay):
    thrown = frame(b'{"message":"Slow down"}', exception_type="throttlingException", message_type="exception")
    assert relay([*FRAMES[:2], thrown]) == b"".join([*FRAMES[:2], thrown])
    assert ends_in_an_exception(relay([*FRAMES[:2], chunk(b'{"type":"error","error":{"type":"api_error"}}')]))


@pytest.mark.parametrize("relay", ["gated"], indirect=True)
@settings(max_examples=20)
@given(st.permutations(CALLS), cuts)
def test_a_denied_call_never_arrives(relay, calls, offsets):
    received = relay(chunks(b"".join(in_aws_frames(events(message(*calls)))), offsets))
    got = [
        json.loads(base64.b64decode(json.loads(payload)["bytes"])) for _, payload in read_as_boto3(received)
    ]
    arguments = "".join(each["delta"].get("partial_json", "") for each in got if "delta" in each)
    assert json.loads(arguments) == CALLS[0]["input"] and got[-1]["type"] == "message_stop"
    assert [each["index"] for each in got if each["type"] == "content_block_start"] == [0, 1]
