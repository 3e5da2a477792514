"""uvicorn's HTTP connection, with the limits on a request's head that it lacks."""

from __future__ import annotations

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 256 * 1024


def limited_connection(head_timeout: float) -> type[asyncio.Protocol]:
    class Connection(HttpToolsProtocol):
        _head_bytes: int | None = None  # None while no head is being read
        _head_timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            # A new connection that says nothing is as idle as a used one.
            self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, transport.close)

        def on_message_begin(self) -> None:
            super().on_message_begin()
            self._head_bytes = 0

        def on_headers_complete(self) -> None:
            self._end_head()
            super().on_headers_complete()

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            if self._head_bytes is None:
                return
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response("toolmend: The request's headers are too large.")
            elif self._head_timer is None:
                self._head_timer = self.loop.call_later(head_timeout, self.transport.close)

        def connection_lost(self, exc: Exception | None) -> None:
            self._end_head()
            super().connection_lost(exc)

        def _end_head(self) -> None:
            if self._head_timer:
                self._head_timer.cancel()
            self._head_bytes = self._head_timer = None

    return Connection
