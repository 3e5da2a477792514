"""An upstream that costs as little as it can: it throws the request away and plays a reply.

The `anthropic-beta` header, which every proxy forwards, says which reply: `bench-MODE-EVENTS-MILLISECONDS`.
`x-bench-call` gives the id of a plain reply's call. On Bedrock's route, a stream is in AWS frames.
"""

import asyncio
import base64
import json
import struct
import time
from zlib import crc32

import httptools

from tests.support.upstream import event, events, message

_CALL = {"type": "tool_use", "id": "toolu_reply", "name": "tool_0", "input": {"query": "next"}}
_MESSAGE = message({"type": "text", "text": "Looking."}, _CALL)
_PLAIN = json.dumps(_MESSAGE).encode()
_FRAMES = events(_MESSAGE)
_DELTA = event("content_block_delta", index=0, delta={"type": "text_delta", "text": "@%019d"})
_AWS_HEADERS = b"\x0b:event-type\x07\x00\x05chunk\x0d:message-type\x07\x00\x05event"
_TOO_MANY_PIXELS = json.dumps(
    {
        "type": "error",
        "error": {
            "type": "invalid_request_error",
            "message": "messages.0.content.0.image.source.base64.data: "
            "At least one of the image dimensions exceed max allowed size: 8000 pixels",
        },
    }
).encode()


def _in_aws_frame(sse):
    """The time goes in the padding, where the client can read it without decoding."""
    data = base64.b64encode(sse.partition(b"data: ")[2].strip())
    payload = b'{"bytes":"%s","p":"@%019d"}' % (data, time.monotonic_ns())
    lengths = struct.pack(">II", len(_AWS_HEADERS) + len(payload) + 16, len(_AWS_HEADERS))
    frame = lengths + struct.pack(">I", crc32(lengths)) + _AWS_HEADERS + payload
    return frame + struct.pack(">I", crc32(frame))


def _whole(status, body):
    head = b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % (status, len(body)) + body


def _chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


class Connection(asyncio.Protocol):
    def __init__(self, upstream):
        self._upstream = upstream
        self._parser = httptools.HttpRequestParser(self)
        self._script = b""
        self._call_id = b"toolu_reply"
        self._on_bedrock = False
        self._refused = False

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_url(self, url):
        self._on_bedrock = url.startswith(b"/model/")

    def _send(self, *events, end=b""):
        self._transport.write(
            _chunk(b"".join(map(_in_aws_frame, events) if self._on_bedrock else events)) + end
        )

    def on_header(self, name, value):
        if name.lower() == b"anthropic-beta":
            self._script = value
        elif name == b"x-bench-call":
            self._call_id = value

    def on_message_complete(self):
        script, self._script = self._script, b""
        script = script.decode() if script.startswith(b"bench-") else "-plain-0-0"
        _, mode, count, interval = script.split("-")
        write = self._transport.write
        if mode == "refuse":  # every other time, so that rescues both succeed and fail
            self._refused = not self._refused
            write(
                _whole(b"400 Bad Request", _TOO_MANY_PIXELS) if self._refused else _whole(b"200 OK", _PLAIN)
            )
        elif mode == "plain":
            write(_whole(b"200 OK", _PLAIN.replace(b"toolu_reply", self._call_id)))
        elif mode == "reset":
            self._transport.abort()
        elif mode == "garbage":
            write(b"\x00 not http\r\n\r\n")
        elif mode != "hang":
            kind = b"application/vnd.amazon.eventstream" if self._on_bedrock else b"text/event-stream"
            write(b"HTTP/1.1 200 OK\r\ncontent-type: %s\r\ntransfer-encoding: chunked\r\n\r\n" % kind)
            self._send(*_FRAMES[:3])
            self._upstream.streams_begun += 1
            self._tick(mode, int(count), int(interval) / 1000, time.monotonic())

    def _tick(self, mode, left, interval, due):
        if self._transport.is_closing():
            return
        held = mode == "hold" and self._upstream.holding
        if left or held:
            self._send(_DELTA % time.monotonic_ns())
            due += interval
            asyncio.get_running_loop().call_later(
                due - time.monotonic(), self._tick, mode, max(0, left - 1), interval, due
            )
        elif mode == "die":
            self._transport.write(_chunk(_DELTA[:40]))
            self._transport.close()
        else:
            self._send(*_FRAMES[3:], end=b"0\r\n\r\n")


class Upstream:
    holding = False  # while true, a `hold` stream goes on
    streams_begun = 0

    async def start(self, tls=None):
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Connection(self), "127.0.0.1", 0, ssl=tls, backlog=4096
        )
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.port}"
        return self
