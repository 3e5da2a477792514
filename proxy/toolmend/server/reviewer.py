"""Runs reviews so that a slow one does not hold up other streams."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# Size does not tell cost: faults, secrets and new tools can make a body a hundred times dearer.
_ALWAYS_QUICK = 32 * 1024
_BLOCKING_SECONDS = 0.01
_THREADS = 32


class Reviewer:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, "toolmend-review")

    async def run(self, size: int, review: Callable[[], T]) -> T:
        if size <= _ALWAYS_QUICK:
            return review()
        future = self._pool.submit(review)
        # Most end in a millisecond or two, and blocking for that costs less than vying for the GIL.
        try:
            return future.result(_BLOCKING_SECONDS)
        except TimeoutError:
            pass
        return await asyncio.wrap_future(future)
