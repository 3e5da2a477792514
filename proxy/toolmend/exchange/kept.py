"""A request's body between its sending and the reply's status, in case it has to be rescued."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from toolmend.exchange.intake import InFlight
from toolmend.exchange.rescuing import Rescuer, Retry
from toolmend.wire.errors import Refusal

# Threads of their own, so that slow rescues hold up nothing else.
_THREADS = ThreadPoolExecutor(4, "toolmend-rescue")


class KeptBody:
    def __init__(self, in_flight: InFlight, holder: object) -> None:
        self._in_flight, self._holder = in_flight, holder
        self._rescuer: Rescuer | None = None

    def keep(self, rescuer: Rescuer) -> None:
        self._rescuer = rescuer
        try:
            self._in_flight.take(self._holder, rescuer.extra_bytes)
        except Refusal:
            rescuer.forget_places()

    def on_sent(self) -> None:
        if self._rescuer is None:
            self.let_go()

    def let_go(self) -> None:
        self._rescuer = None
        self._in_flight.release(self._holder)

    async def retry(self, error: Mapping[str, Any] | None, checkpoint: Callable[[], None]) -> Retry:
        rescuer = self._rescuer
        complaint = rescuer.complaint_in(error) if rescuer else None
        retry = Retry()
        if rescuer and complaint:
            retry = await asyncio.wrap_future(_THREADS.submit(rescuer.retry, complaint, checkpoint))
        if retry.body is None:
            self.let_go()
        return retry
