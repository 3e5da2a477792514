"""Relays a reply through the policy's gate."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from time import monotonic

from toolmend.engine.gate.calls import CallJudge
from toolmend.engine.gate.stream import StreamGate
from toolmend.engine.gate.whole import gate_result
from toolmend.exchange.relay import MAX_REPLY, Relay, UpstreamCut
from toolmend.server.settings import MEGABYTE
from toolmend.wire.sse import Framer, write_frame
from toolmend.wire.usage import tokens_in

# A ping keeps its place in a held call for this long, so that a quick call leaves the stream as it was.
_PING_DELAY = 0.5
_OWN_PING_AFTER = 10.0
_PING = write_frame("ping", b'{"type": "ping"}')


class GatedEvents:
    """Stands between the relay's reading and its writing."""

    def __init__(self, relay: Relay, judge: CallJudge) -> None:
        self._relay = relay
        self._gate = StreamGate(judge)
        self._wrote = monotonic()

    async def run(self) -> None:
        # Only whole frames are written, so what is read needs a framer of its own.
        relay, framer = self._relay, Framer()
        async with relay.streaming():
            while chunk := await self._read():
                await self._pass(framer.feed(chunk))
            if framer.rest and relay.reply.ended:
                await self._pass([bytes(framer.rest)])

    async def _pass(self, frames: list[bytes]) -> None:
        out = []
        try:
            for frame in frames:
                self._relay.reply.read_event(frame)
                out.append(self._gate.feed(frame))
        finally:
            await self._write(b"".join(out))

    async def _write(self, data: bytes) -> None:
        if data:
            self._wrote = monotonic()
            await self._relay.write(data)

    async def _read(self) -> bytes:
        while self._gate.holding:
            quiet = monotonic() - self._wrote
            if quiet > _PING_DELAY:
                own_ping = _PING if quiet > _OWN_PING_AFTER else b""
                await self._write(self._gate.release_pings() or own_ping)
            try:
                async with asyncio.timeout(_PING_DELAY):
                    return await self._relay.read()
            except TimeoutError:
                continue
        return await self._relay.read()


class GatedResults:
    """A batch's results, line by line."""

    def __init__(
        self, relay: Relay, new_judge: Callable[[], CallJudge], report: Callable[[int, CallJudge], None]
    ) -> None:
        self.tokens = 0
        self._relay, self._new_judge, self._report = relay, new_judge, report
        self._lines = 0

    async def run(self) -> None:
        relay, rest = self._relay, bytearray()
        await relay.start(decoded=True)
        while chunk := await relay.read():
            whole, newline, tail = chunk.rpartition(b"\n")
            if newline:
                lines = (bytes(rest) + whole).split(b"\n")
                rest.clear()
                await relay.write(b"".join([self._line(line + newline) for line in lines]))
            rest += tail
            if len(rest) > MAX_REPLY:
                raise UpstreamCut(f"A result is over {MAX_REPLY // MEGABYTE} MB.")
        await relay.finish(self._line(bytes(rest)))

    def _line(self, line: bytes) -> bytes:
        judge = self._new_judge()
        line, usage = gate_result(line, judge)
        self.tokens += tokens_in(usage)
        self._report(self._lines, judge)
        self._lines += 1
        return line
