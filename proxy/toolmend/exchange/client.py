"""The client's side of one exchange, whatever server carries it."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import NamedTuple, Protocol

from toolmend.exchange.headers import RawHeaders


class ClientLeft(Exception):
    pass


class RequestHead(NamedTuple):
    method: str
    path: str  # as it was sent, escapes and all
    query: str
    headers: RawHeaders  # with their names in lower case


class Client(Protocol):
    status: int  # 0 until the reply starts
    finished: bool
    started_at: float | None
    last_activity: float

    def chunks(self) -> AsyncIterator[bytes]:
        """The request's body. Raises `ClientLeft`."""

    async def until_gone(self) -> None:
        """Only once the request's body has been read."""

    async def start(self, status: int, headers: RawHeaders) -> None: ...

    async def write(self, chunk: bytes) -> None: ...

    async def finish(self, chunk: bytes = b"") -> None:
        """A reply that is started and never finished is aborted."""
