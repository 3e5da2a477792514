"""Finding exchanges."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from toolmend.audit.rows import read_record, tag
from toolmend.audit.schema import exchanges
from toolmend.audit.totals import column_text
from toolmend.telemetry.record import Record

_AGE = re.compile(r"(\d{1,5})\s*([smhdw])", re.IGNORECASE | re.ASCII)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_END_OF_TIME = 2**33


def read_time(text: str) -> float:
    """An age, or an ISO 8601 date or time, which is in UTC unless it says otherwise."""
    if age := _AGE.fullmatch(text.strip()):
        return max(0, time.time() - int(age[1]) * _UNITS[age[2].lower()])
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(
            f"{text[:40]!r} is not a time; try 2026-12-22, 2026-12-22T09:30, 90m or 7d."
        ) from None
    return min(max(0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()), _END_OF_TIME)


def clock(moment: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return time.strftime(form, time.gmtime(moment))


def iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class Filters:
    since: float | None = None
    until: float | None = None  # not included
    team: str | None = None
    app: str | None = None
    conversation: str | None = None
    tool: str | None = None
    rule: str | None = None
    diagnosis: str | None = None
    only: str | None = None  # one of `rows.STATES`

    def __post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since > self.until:
            raise ValueError(f"The range ends ({iso(self.until)}) before it starts ({iso(self.since)}).")

    def conditions(self, connection: sa.Connection) -> Iterator[sa.ColumnElement[bool]]:
        columns = exchanges.c
        if self.since is not None:
            yield columns.started >= self.since
        if self.until is not None:
            yield columns.started < self.until
        for name in ("team", "app", "conversation"):
            if (value := getattr(self, name)) is not None:
                yield columns[name] == column_text(value)
        position = sa.func.instr if connection.dialect.name == "sqlite" else sa.func.strpos
        wanted = {"tool": self.tool, "rule": self.rule, "diagnosis": self.diagnosis, "is": self.only}
        for kind, value in wanted.items():
            if value is not None:
                yield position(columns.tags, f" {tag(kind, value)} ") > 0


class Stored(NamedTuple):
    record: Record
    writer: str
    seq: int
    mac: str
    content: str | None


def _select(*, content: bool) -> sa.Select[Any]:
    kept = exchanges.c.content if content else sa.null().label("content")
    return sa.select(*exchanges.c["record", "writer", "seq", "mac"], kept)


def _stored(row: sa.Row[Any]) -> Stored:
    return Stored(read_record(row.record), row.writer, row.seq, row.mac, row.content)


def find(connection: sa.Connection, request_id: str) -> Stored | None:
    query = _select(content=True).where(exchanges.c.request_id == column_text(request_id))
    row = connection.execute(query).first()
    return _stored(row) if row else None


def newest(
    connection: sa.Connection, filters: Filters, limit: int, before: Record | None = None
) -> list[Record]:
    order = exchanges.c["started", "request_id"]
    query = sa.select(exchanges.c.record).where(*filters.conditions(connection))
    if before:
        query = query.where(sa.tuple_(*order) < (before.started, before.request_id))
    query = query.order_by(*(column.desc() for column in order)).limit(limit)
    return [read_record(text) for text in connection.scalars(query)]


def in_order(connection: sa.Connection, filters: Filters, *, content: bool = False) -> Iterator[Stored]:
    """Oldest first, and a few at a time."""
    query = _select(content=content).where(*filters.conditions(connection))
    query = query.order_by(*exchanges.c["started", "request_id"])
    yield from map(_stored, connection.execute(query.execution_options(yield_per=20 if content else 2000)))
