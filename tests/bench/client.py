"""A client that costs as little as it can, and notes how late each stamped event is."""

import asyncio
import re
import time

import httptools

_STAMP = re.compile(rb'"@(\d{19})')


def head(path, length, script="plain-0-0", call_id="toolu_reply"):
    return (
        f"POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\nx-api-key: sk-bench\r\nanthropic-version: 2023-06-01\r\n"
        f"anthropic-beta: bench-{script}\r\ncontent-type: application/json\r\n"
        f"x-bench-call: {call_id}\r\ncontent-length: {length}\r\n\r\n"
    ).encode()


class Client(asyncio.Protocol):
    def __init__(self, lags):
        self._lags = lags
        self._done = None

    @classmethod
    async def connect(cls, port, lags=None):
        _, client = await asyncio.get_running_loop().create_connection(lambda: cls(lags), "127.0.0.1", port)
        return client

    def connection_made(self, transport):
        self.transport = transport

    def send(self, *data):
        """A future of the status, which is 0 if the connection is lost before the reply is whole."""
        self._parser = httptools.HttpResponseParser(self)
        self._done = asyncio.get_running_loop().create_future()
        self.tail = b""
        self.transport.writelines(data)
        return self._done

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_body(self, body):
        self.tail = body
        if self._lags is not None:
            self._lags += [(time.monotonic_ns() - int(stamp)) / 1e6 for stamp in _STAMP.findall(body)]

    def on_message_complete(self):
        self._finish(self._parser.get_status_code())

    def connection_lost(self, error):
        self._finish(0)

    def _finish(self, status):
        if self._done and not self._done.done():
            self._done.set_result(status)
