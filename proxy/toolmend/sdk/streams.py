"""A response's body, read through its delivery."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import httpx2

from toolmend.exchange.delivery import Delivery
from toolmend.sdk.passage import Passage
from toolmend.wire.errors import Refusal


class _Body:
    def __init__(self, response: httpx2.Response, delivery: Delivery, passage: Passage) -> None:
        self._response, self._delivery, self._passage = response, delivery, passage

    @contextmanager
    def _recording(self) -> Iterator[None]:
        try:
            yield
        except Refusal:
            raise
        except Exception:
            self._passage.end("upstream_cut")
            raise
        self._passage.end()


class SyncBody(_Body, httpx2.SyncByteStream):
    def __iter__(self) -> Iterator[bytes]:
        try:
            with self._recording():
                for chunk in self._response.iter_bytes():
                    if data := self._delivery.feed(chunk):
                        yield data
                yield self._delivery.end()
        except Refusal as refusal:
            yield self._passage.last_word(refusal)

    def close(self) -> None:
        self._passage.end("client_left")
        self._response.close()


class AsyncBody(_Body, httpx2.AsyncByteStream):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            with self._recording():
                async for chunk in self._response.aiter_bytes():
                    if data := self._delivery.feed(chunk):
                        yield data
                yield self._delivery.end()
        except Refusal as refusal:
            yield self._passage.last_word(refusal)

    async def aclose(self) -> None:
        self._passage.end("client_left")
        await self._response.aclose()
