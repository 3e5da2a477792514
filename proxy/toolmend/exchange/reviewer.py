"""Runs reviews so that a slow one does not hold up other streams."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# Size does not tell cost: faults, secrets and new tools can make a body a hundred times dearer.
_ALWAYS_QUICK = 32 * 1024
_BLOCKING_SECONDS = 0.02
_TURN_SECONDS = 0.1
_THREADS = 32


class Reviewer:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, "toolmend-review")
        self._turn = asyncio.Lock()

    async def run(self, size: int, review: Callable[[], T]) -> T:
        if size <= _ALWAYS_QUICK:
            return review()
        # Threads that vie for the GIL all slow down, so reviews take turns, unless one is very long.
        with contextlib.ExitStack() as cleanup:
            async with self._turn:
                future = self._pool.submit(review)
                with contextlib.suppress(TimeoutError):
                    return future.result(_BLOCKING_SECONDS)  # most end in a millisecond or two
                running = asyncio.wrap_future(future)
                cleanup.callback(running.cancel)
                await asyncio.wait([running], timeout=_TURN_SECONDS)
            return await running
