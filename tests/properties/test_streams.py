"""Promise 6, on randomly cut streams."""

import contextlib
import json
from itertools import pairwise

import httpx
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.upstream import events, message
from toolmend.rules.helpers.examples import call, request, text
from toolmend.wire.reply import Reply
from toolmend.wire.sse import Framer

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
STREAM = b"".join(events(message(THINKING, text("Olá ☀"), call(city="São Paulo"))))

streams = st.sampled_from([b"\n", b"\r\n", b"\r"]).map(lambda ending: STREAM.replace(b"\n", ending))
cuts = st.lists(st.integers(0, len(STREAM)), max_size=30)


def chunks(data, offsets):
    return [data[start:end] for start, end in pairwise([0, *sorted(offsets), len(data)])]


@given(streams, cuts)
def test_a_stream_reads_the_same_however_it_is_cut(stream, offsets):
    framer, reply = Framer(), Reply()
    frames = [frame for chunk in chunks(stream, offsets) for frame in framer.feed(chunk)]
    for frame in frames:
        reply.read_event(frame)
    assert b"".join(frames) + framer.rest == stream
    assert (reply.ended, reply.stop_reason, reply.signatures) == (True, "tool_use", ["c2ln"])
    assert reply.usage == {"input_tokens": 11, "output_tokens": 7}
    assert [json.loads(each.input) for each in reply.calls] == [{"city": "São Paulo"}]


@settings(max_examples=30)
@given(streams, cuts)
def test_a_whole_stream_arrives_byte_for_byte(proxy, upstream, stream, offsets):
    upstream.script = lambda peer: peer.stream(chunks(stream, offsets))
    assert proxy.http.post("/v1/messages", json=request(stream=True)).content == stream


BOUNDARIES = [index + 2 for index in range(len(STREAM) - 2) if STREAM.startswith(b"\n\n", index)]


@settings(max_examples=60)
@given(st.integers(0, len(STREAM) - 1) | st.sampled_from(BOUNDARIES), cuts, st.booleans())
def test_a_broken_stream_never_ends_cleanly(proxy, upstream, length, offsets, politely):
    def script(peer):
        peer.start()
        peer.chunk(*chunks(STREAM[:length], offsets))
        peer.end() if politely else peer.hang_up()

    upstream.script = script
    received, ended_cleanly = b"", False
    with (
        contextlib.suppress(httpx.TransportError),
        proxy.http.stream("POST", "/v1/messages", json=request(stream=True)) as reply,
    ):
        for chunk in reply.iter_raw():
            received += chunk
        ended_cleanly = True
    if ended_cleanly:
        assert received.split(b"\n\n")[-2].startswith(b"event: error\n")
    assert STREAM.startswith(received.partition(b"event: error")[0])
