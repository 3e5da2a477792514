"""Carries a reply to the client: as a stream of events, as one document, or as unread bytes."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic

import aiohttp
import msgspec

from toolmend.exchange.headers import for_client
from toolmend.server.client import Client
from toolmend.server.settings import MEGABYTE
from toolmend.wire.errors import Refusal
from toolmend.wire.reply import Reply
from toolmend.wire.splice import Edit, Node, Path, encode
from toolmend.wire.sse import MAX_EVENT_BYTES, EventTooLarge, Framer

MAX_REPLY = 128 * MEGABYTE

_RESULTS_PATH = re.compile(r"/v1/messages/batches/[^/]+/results.*")


class UpstreamCut(Refusal):
    def __init__(self, message: str = "The upstream's reply broke off before its end.") -> None:
        super().__init__(502, message)


class Relay:
    def __init__(self, response: aiohttp.ClientResponse, client: Client, *, keep_body: bool) -> None:
        self._response = response
        self._client = client
        self._framer: Framer | None = None
        self.status = response.status
        self.write, self.finish = client.write, client.finish
        self.reply = Reply()
        self.kept = bytearray() if keep_body else None

    @property
    def is_stream(self) -> bool:
        content_type = self._response.headers.get("content-type", "")
        return self._response.status == 200 and content_type.lower().startswith("text/event-stream")

    @property
    def can_take_error_event(self) -> bool:
        return self._framer is not None and not self._framer.mid_event

    async def read(self) -> bytes:
        try:
            chunk = await self._response.content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
            raise UpstreamCut from None
        self._client.last_activity = monotonic()
        if self.kept is not None and len(self.kept) < MAX_EVENT_BYTES:
            self.kept += chunk
        return chunk

    async def start(self, *, decoded: bool) -> None:
        headers = for_client(self._response.raw_headers, body_was_read=decoded)
        if self.is_stream and "x-accel-buffering" not in self._response.headers:
            headers.append((b"x-accel-buffering", b"no"))  # or an nginx in front would hold events back
        await self._client.start(self._response.status, headers)

    async def unread(self, *, decoded: bool = False) -> None:
        await self.start(decoded=decoded)
        while chunk := await self.read():
            await self._client.write(chunk)
        await self._client.finish()

    async def events(self) -> None:
        async with self.streaming() as framer:
            reply, write = self.reply, self.write
            while chunk := await self.read():
                for frame in framer.feed(chunk):
                    reply.read_event(frame)
                await write(chunk)

    @asynccontextmanager
    async def streaming(self) -> AsyncIterator[Framer]:
        """Starts the reply, and ends it cleanly only if the upstream's was whole.

        The framer is for what is written: an error event cannot follow half of another.
        """
        await self.start(decoded=True)
        reply, self._framer = self.reply, Framer()
        try:
            yield self._framer
        except EventTooLarge:
            raise UpstreamCut(
                f"The upstream sent an event of over {MAX_EVENT_BYTES // MEGABYTE} MB."
            ) from None
        except UpstreamCut:
            if not reply.ended:
                raise
        if not reply.ended:
            raise UpstreamCut
        await self._client.finish()

    async def read_document(self) -> bytes:
        chunks: list[bytes] = []
        size = 0
        while chunk := await self.read():
            size += len(chunk)
            if size > MAX_REPLY:
                raise UpstreamCut(f"The upstream's reply is over {MAX_REPLY // MEGABYTE} MB.")
            chunks.append(chunk)
        return b"".join(chunks)

    async def send_document(self, body: bytes) -> None:
        headers = for_client(self._response.raw_headers, body_was_read=True)
        await self._client.answer(self._response.status, headers, body)


def with_relative_results_url(body: bytes) -> bytes:
    """A batch, or a page of them, whose results the SDK will fetch from its own base URL: from us."""
    try:
        value = msgspec.json.decode(body, type=dict[str, object])
    except (ValueError, RecursionError):
        return body
    page = value.get("data")
    batches: dict[Path, object] = {(): value}
    batches.update(
        {("data", index): each for index, each in enumerate(page)} if isinstance(page, list) else {}
    )
    edits: dict[Path, Edit] = {}
    for path, batch in batches.items():
        if isinstance(batch, dict) and isinstance(url := batch.get("results_url"), str):
            known = _RESULTS_PATH.search(url)
            edits[(*path, "results_url")] = encode(
                known[0] if known else f"/v1/messages/batches/{batch.get('id')}/results"
            )
    return Node(body).patch(edits)
