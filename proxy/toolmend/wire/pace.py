"""Lets whoever runs a review end it early. Code that may take long says so here, and knows no more of it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

# What a message or a block costs to review, in the unit of `pace`.
BLOCK_BYTES = 32


class Stopped(BaseException):
    """Like a cancellation, it passes through `except Exception`."""


def _carry_on(size: int) -> None:
    pass


# It is told the size of the work ahead, and may raise `Stopped`.
PACER: ContextVar[Callable[[int], None]] = ContextVar("pacer", default=_carry_on)


def pace(size: int = 0) -> None:
    """Call it between steps, and with `size` before one that costs as much as searching so many bytes."""
    PACER.get()(size)
