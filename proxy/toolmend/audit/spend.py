"""What the traffic cost, and whose it was."""

from __future__ import annotations

from typing import Literal, TypeAlias

from toolmend.audit.totals import Counts
from toolmend.audit.window import Window

By: TypeAlias = Literal["team", "user", "app", "model"]

_COLUMNS = {"team": "team", "user": "detail", "app": "app", "model": "name"}


def spend(window: Window, by: By) -> list[tuple[str, Counts]]:
    """The dearest first. The name "" is for traffic that has none."""
    found = [(name, counts) for (name,), counts in window.totals("spend", _COLUMNS[by]).items()]
    return sorted(found, key=lambda each: (-each[1].cost, -each[1].count, each[0]))
