"""The totals for a stretch of time: whole days and hours from `totals`, and the ragged ends from records."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from toolmend.audit.schema import exchanges, totals
from toolmend.audit.search import Filters, in_order
from toolmend.audit.totals import COUNTERS, DAY, HOUR, Counts, Key, Kind, column_text, tally

# The most records that are read one by one for a part of an hour, or for a finer chart.
MAX_READ = 5000
_FOREVER = 2**34 // DAY * DAY
_STEPS = (
    0.125,
    0.5,
    1,
    2,
    5,
    10,
    30,
    60,
    120,
    300,
    600,
    1800,
    *(n * HOUR for n in (1, 2, 3, 6, 12, 24, 168)),
)
_MAX_BARS = 72
_SUMS = [sa.cast(sa.func.sum(totals.c[name]), sa.BigInteger) for name in COUNTERS]


def _up(moment: float, span: int) -> int:
    return math.ceil(moment / span) * span


def _down(moment: float, span: int) -> int:
    return math.floor(moment / span) * span


@dataclass
class Series:
    step: float  # in seconds
    points: list[tuple[float, Counts]]


class Window:
    """Only the time, team and application of its filters apply."""

    def __init__(self, connection: sa.Connection, filters: Filters) -> None:
        self._connection = connection
        self.filters = Filters(filters.since, filters.until, filters.team, filters.app)
        since, until = filters.since or 0, _FOREVER if filters.until is None else filters.until
        # An hour too busy to read is taken whole.
        if since % HOUR and self._too_many(since, min(until, _up(since, HOUR))):
            self.filters = replace(self.filters, since=(since := _down(since, HOUR)))
        if until % HOUR and self._too_many(max(since, _down(until, HOUR)), until):
            since = _down(since, HOUR) if since > _down(until, HOUR) else since
            self.filters = replace(self.filters, since=since or None, until=(until := _up(until, HOUR)))
        self.widened = (self.filters.since or 0, self.filters.until) != (filters.since or 0, filters.until)
        self._hours = first, last = _up(since, HOUR), _down(until, HOUR)
        ragged = [(since, first), (last, until)] if first <= last else [(since, until)]
        self._ends: dict[Key, Counts] = {}
        for start, end in ragged:
            if start < end:
                stored = in_order(connection, replace(self.filters, since=start, until=end))
                tally((each.record for each in stored), self._ends)

    def _too_many(self, since: float, until: float) -> bool:
        conditions = replace(self.filters, since=since, until=until).conditions(self._connection)
        return (
            self._connection.scalar(
                sa.select(exchanges.c.started).where(*conditions).offset(MAX_READ).limit(1)
            )
            is not None
        )

    def _one_by_one(self, kind: Kind, name: str) -> Iterator[tuple[float, Counts]]:
        for stored in in_order(self._connection, self.filters):
            for key, counts in tally([stored.record]).items():
                if (key.kind, key.name) == (kind, name):
                    yield stored.record.started, counts

    def _ranges(self, longest: float) -> list[tuple[int, int, int]]:
        first, last = self._hours
        days = _up(first, DAY), _down(last, DAY)
        if longest < DAY or days[0] >= days[1]:
            return [(HOUR, first, last)]
        return [(HOUR, first, days[0]), (DAY, *days), (HOUR, days[1], last)]

    def _sums(
        self, by: tuple[str, ...], longest: float, kind: Kind, name: str | None = None
    ) -> Iterator[tuple[Any, Counts]]:
        equal = {"team": self.filters.team, "app": self.filters.app, "name": name}
        wanted = {column: column_text(value) for column, value in equal.items() if value is not None}
        query = sa.select(*totals.c[by], *_SUMS, sa.func.max(totals.c.example)).group_by(*totals.c[by])
        query = query.where(
            totals.c.kind == kind, *(totals.c[each] == value for each, value in wanted.items())
        )
        for span, start, end in self._ranges(longest):
            part = query.where(totals.c.span == span, totals.c.bucket >= start, totals.c.bucket < end)
            for row in self._connection.execute(part) if start < end else ():
                yield tuple(row[: len(by)]), Counts(*row[len(by) :])
        for key, counts in self._ends.items():
            if key.kind == kind and wanted.get("name", key.name) == key.name:
                yield tuple(getattr(key, each) for each in by), counts

    def totals(self, kind: Kind, *by: str, name: str | None = None) -> dict[Any, Counts]:
        """Keyed by tuples of the `Key` fields that `by` names."""
        table: dict[Any, Counts] = defaultdict(Counts)
        for key, counts in self._sums(by, DAY, kind, name):
            table[key] += counts
        return dict(table)

    def series(self, tool: str | None = None) -> Series:
        """From the first exchange to the last, with no gaps left out."""
        kind: Kind = "traffic" if tool is None else "tool"
        columns = exchanges.c
        within = sa.select(columns.started).where(*self.filters.conditions(self._connection)).limit(1)
        first = self._connection.scalar(within.order_by(columns.started))
        last = self._connection.scalar(within.order_by(columns.started.desc()))
        if first is None or last is None:
            return Series(HOUR, [])
        steps = _STEPS if last - first > 1 else (1,)
        fitting = (each for each in steps if (last - first) / each < _MAX_BARS)
        step = next(fitting, None) or _up((last - first) / _MAX_BARS, DAY)
        if step < HOUR and self._too_many(first, last):
            step = HOUR
        if step < HOUR:
            found = list(self._one_by_one(kind, column_text(tool)))
        else:
            found = [(key[0], each) for key, each in self._sums(("bucket",), step, kind, tool)]
        points = {n * step: Counts() for n in range(int(first // step), int(last // step) + 1)}
        for moment, counts in found:
            if (start := moment // step * step) in points:
                points[start] += counts
        return Series(step, list(points.items()))
