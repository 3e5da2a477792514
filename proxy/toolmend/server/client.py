"""The client's side of one exchange."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from time import monotonic

from starlette.types import Receive, Send

from toolmend.exchange.headers import RawHeaders
from toolmend.wire.errors import Refusal


class ClientLeft(Exception):
    pass


class Client:
    def __init__(self, receive: Receive, send: Send, own_headers: Callable[[], RawHeaders]) -> None:
        self._receive = receive
        self._send = send
        self._own_headers = own_headers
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
        """Only once the request's body has been read."""
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def start(self, status: int, headers: RawHeaders) -> None:
        self.status = status
        self.started_at = self.last_activity = monotonic()
        await self._send(
            {"type": "http.response.start", "status": status, "headers": headers + self._own_headers()}
        )

    async def write(self, chunk: bytes) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def finish(self, chunk: bytes = b"") -> None:
        """A reply that is started and never finished is aborted by the server."""
        await self._send({"type": "http.response.body", "body": chunk})
        self.finished = True

    async def answer(self, status: int, headers: RawHeaders, body: bytes) -> None:
        await self.start(status, [*headers, (b"content-length", b"%d" % len(body))])
        await self.finish(body)

    async def refuse(self, refusal: Refusal, request_id: str) -> None:
        headers = [(b"content-type", b"application/json"), (b"request-id", request_id.encode())]
        if refusal.retry_after is not None:
            headers.append((b"retry-after", b"%d" % refusal.retry_after))
        if refusal.status in (400, 401, 403, 413):
            headers.append((b"x-should-retry", b"false"))
        await self.answer(refusal.status, headers, refusal.envelope(request_id))
