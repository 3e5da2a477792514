"""Moving through a conversation, and to those of its subagents."""

from __future__ import annotations

import sqlalchemy as sa

from toolmend.audit import search
from toolmend.audit.search import Filters
from toolmend.audit.totals import column_text
from toolmend.telemetry.record import Record


def of(record: Record) -> Filters:
    """For the exchanges of this record's conversation."""
    return Filters(team=record.team or "", conversation=record.conversation or "")


def following(connection: sa.Connection, record: Record) -> Record | None:
    """The conversation's next exchange."""
    later = list(search.in_order(connection, of(record), after=record, limit=1))
    return later[0].record if later else None


def subagents(connection: sa.Connection, record: Record) -> list[Record]:
    """The first exchange of each subagent that this record's conversation began, oldest first."""
    ids = search.tagged(connection, "parent", [column_text(record.conversation)])
    firsts: dict[str | None, Record] = {}
    for stored in search.fetch(connection, ids):
        if stored.record.team == record.team:
            firsts.setdefault(stored.record.conversation, stored.record)
    return list(firsts.values())
