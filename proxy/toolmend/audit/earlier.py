"""Looks up the exchanges that new ones continue, whichever writer stored them."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

import msgspec
import sqlalchemy as sa

from toolmend.audit.location import StoreError
from toolmend.audit.rows import read_record
from toolmend.audit.schema import exchanges
from toolmend.audit.totals import column_text
from toolmend.telemetry.record import Record


@cache
def _query(column: str, is_sqlite: bool) -> sa.Select[Any]:
    keys = sa.bindparam("keys", type_=sa.Text)
    each = sa.func.json_each(keys) if is_sqlite else sa.func.json_array_elements_text(sa.cast(keys, sa.JSON))
    wanted = each.table_valued("value")
    newest = sa.select(exchanges.c.record).where(exchanges.c[column] == wanted.c.value)
    if column == "conversation":
        newest = newest.where(exchanges.c.outcome == "ok")
    one = newest.order_by(exchanges.c.started.desc()).limit(1).scalar_subquery()
    # As one value, since each row fetched gives up the GIL.
    return sa.select(sa.func.aggregate_strings(one, "\n")).select_from(wanted)


def _newest(connection: sa.Connection, column: str, keys: Collection[str]) -> list[str]:
    """For each key, the newest answered exchange that has it."""
    query = _query(column, connection.dialect.name == "sqlite")
    lines = keys and connection.scalar(query, {"keys": msgspec.json.encode(list(keys)).decode()})
    return lines.split("\n") if isinstance(lines, str) else []


def _decoded(lines: Iterable[str]) -> list[Record]:
    records = []
    for line in lines:
        with contextlib.suppress(StoreError):  # a damaged row must not keep new ones out
            records.append(read_record(line))
    return records


def _by_link(records: Iterable[Record]) -> dict[str, Record]:
    return {each.fingerprint.link: each for each in records if each.fingerprint}


def linked_records(connection: sa.Connection, links: Collection[str]) -> dict[str, Record]:
    return _by_link(_decoded(_newest(connection, "link", links)))


def earlier_records(
    connection: sa.Connection, records: list[Record]
) -> tuple[dict[str, Record], dict[tuple[str | None, str | None], Record]]:
    """The possible parents of these records by link, and the latest of each team's conversations."""
    marked = [(each, each.fingerprint) for each in records if each.fingerprint]
    conversations = {column_text(each.conversation) for each, _ in marked}
    latest = _decoded(_newest(connection, "conversation", conversations))
    parents = _by_link(latest)  # as a rule, the same records
    parents |= linked_records(
        connection, {marks.follows for each, marks in marked if each.turn} - parents.keys()
    )
    return parents, {(each.team, each.conversation): each for each in latest}
