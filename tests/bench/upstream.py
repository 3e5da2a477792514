"""An upstream that costs as little as it can: it throws the request away and plays a reply.

The `anthropic-beta` header, which every proxy forwards, says which reply: `bench-MODE-EVENTS-MILLISECONDS`.
"""

import asyncio
import json
import time

import httptools

from tests.support.upstream import event, events, message

_CALL = {"type": "tool_use", "id": "toolu_reply", "name": "tool_0", "input": {"query": "next"}}
_MESSAGE = message({"type": "text", "text": "Looking."}, _CALL)
_PLAIN = json.dumps(_MESSAGE).encode()
_FRAMES = events(_MESSAGE)
_DELTA = event("content_block_delta", index=0, delta={"type": "text_delta", "text": "@%019d"})


def _chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


class Connection(asyncio.Protocol):
    def __init__(self, upstream):
        self._upstream = upstream
        self._parser = httptools.HttpRequestParser(self)
        self._script = b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_header(self, name, value):
        if name.lower() == b"anthropic-beta":
            self._script = value

    def on_message_complete(self):
        script, self._script = self._script, b""
        _, mode, count, interval = (script.decode() if script.startswith(b"bench-") else "-plain-0-0").split(
            "-"
        )
        write = self._transport.write
        if mode == "plain":
            write(
                b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s"
                % (len(_PLAIN), _PLAIN)
            )
        elif mode == "reset":
            self._transport.abort()
        elif mode == "garbage":
            write(b"\x00 not http\r\n\r\n")
        elif mode != "hang":
            write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
            write(_chunk(b"".join(_FRAMES[:3])))
            self._upstream.streams_begun += 1
            self._tick(mode, int(count), int(interval) / 1000, time.monotonic())

    def _tick(self, mode, left, interval, due):
        if self._transport.is_closing():
            return
        held = mode == "hold" and self._upstream.holding
        if left or held:
            self._transport.write(_chunk(_DELTA % time.monotonic_ns()))
            due += interval
            asyncio.get_running_loop().call_later(
                due - time.monotonic(), self._tick, mode, max(0, left - 1), interval, due
            )
        elif mode == "die":
            self._transport.write(_chunk(_DELTA[:40]))
            self._transport.close()
        else:
            self._transport.write(_chunk(b"".join(_FRAMES[3:])) + b"0\r\n\r\n")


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
