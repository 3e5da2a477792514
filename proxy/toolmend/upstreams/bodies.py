"""Request bodies, as any httpx transport can read them."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager

import httpx


class SentOnce(httpx.AsyncByteStream):
    """A body that is let go as soon as it is written, and not held for the length of the stream."""

    def __init__(self, body: bytes, on_sent: Callable[[], None] = lambda: None) -> None:
        self.body = body
        self.size = len(body)
        self._on_sent = on_sent

    @contextmanager
    def taken(self) -> Iterator[bytes]:
        body, self.body = self.body, b""
        yield body
        self._on_sent()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self.taken() as body:
            yield body


class Upload(httpx.AsyncByteStream):
    """A body that is relayed as it arrives."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self.size = 0  # so far
        self._chunks = chunks

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._chunks:
            self.size += len(chunk)
            yield chunk
