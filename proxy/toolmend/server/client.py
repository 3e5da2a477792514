"""The client of one exchange, over ASGI."""

from __future__ import annotations

from collections.abc import AsyncIterator
from time import monotonic

from starlette.types import Receive, Scope, Send

from toolmend.exchange.client import ClientLeft, RequestHead
from toolmend.exchange.headers import RawHeaders


def request_head(scope: Scope) -> RequestHead:
    path: str = (scope.get("raw_path") or scope["path"].encode()).decode("latin-1")
    query = scope["query_string"].decode("latin-1")
    return RequestHead(
        scope["method"], path.removeprefix(scope.get("root_path", "")), query, scope["headers"]
    )


class AsgiClient:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self.status = 0  # until the reply starts
        self.finished = False
        self.started_at: float | None = None
        self.last_activity = monotonic()

    async def chunks(self) -> AsyncIterator[bytes]:
        more = True
        while more:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientLeft
            self.last_activity = monotonic()
            more = message.get("more_body", False)
            if chunk := message.get("body"):
                yield chunk

    async def until_gone(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def start(self, status: int, headers: RawHeaders) -> None:
        self.status = status
        self.started_at = self.last_activity = monotonic()
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, chunk: bytes) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def finish(self, chunk: bytes = b"") -> None:
        await self._send({"type": "http.response.body", "body": chunk})
        self.finished = True
