"""The transaction that adds a batch of records to one writer's chain."""

from __future__ import annotations

import time
from operator import itemgetter
from typing import Any

import msgspec
import sqlalchemy as sa

from toolmend.audit.chain import ChainKey
from toolmend.audit.derived import Derived
from toolmend.audit.diagnose import diagnose
from toolmend.audit.earlier import earlier_records
from toolmend.audit.heads import Head, extend
from toolmend.audit.rows import to_row
from toolmend.audit.schema import exchanges
from toolmend.audit.store import Store, insert_many
from toolmend.telemetry.log import crash_site, get_log
from toolmend.telemetry.record import Record

_BLANK = Record("", 0, "", "", "other")
_KEPT_WHEN_BARE = ("request_id", "started", "route", "team", "policy", "status", "outcome", "crashes")
_IN_COLUMN_ORDER = itemgetter(*exchanges.columns.keys())


def _row(record: Record) -> dict[str, Any]:
    """One record that cannot be written must not hold up all that follow it, so it is stored bare."""
    try:
        return to_row(record)
    except Exception as error:
        get_log().error("audit_content_lost", request_id=record.request_id, error=crash_site(error))
        record.held = None
        record.crashes.append(crash_site(error))
    try:
        return to_row(record)
    except Exception:
        for field in msgspec.structs.fields(Record):
            if field.name not in _KEPT_WHEN_BARE:
                setattr(record, field.name, getattr(_BLANK, field.name))
        return to_row(record)


class Appender:
    def __init__(self, store: Store, key: ChainKey) -> None:
        self._store = store
        self._key = key
        self._head: Head | None = None
        self._in_doubt = False

    def append(
        self, records: list[Record], *, lost: int = 0, wait_after: float = float("inf")
    ) -> list[Record]:
        """Stores all or nothing, and returns the records that it left for later.

        Those ended after `wait_after`, and continue an exchange that another writer may be about to store.
        """
        was_in_doubt, self._in_doubt = self._in_doubt, True
        with self._store.reading() as connection:
            if was_in_doubt:  # a commit can succeed and still be reported as failed
                ids = exchanges.c.request_id
                stored = set(
                    connection.scalars(sa.select(ids).where(ids.in_([r.request_id for r in records])))
                )
                records = [each for each in records if each.request_id not in stored]
            ready, waiting = self._diagnose(connection, records, wait_after)
        if ready or lost:
            rows = [_row(each) for each in ready]
            derived = Derived.of((each, bool(row["content"])) for each, row in zip(ready, rows, strict=True))
            with self._store.writing() as connection:
                head = extend(connection, self._key, exchanges, self._head, rows, lost)
                insert_many(connection, exchanges, [_IN_COLUMN_ORDER(row) for row in rows])
                derived.add(connection)
            self._head = head
        self._in_doubt = False
        return waiting

    def _diagnose(
        self, connection: sa.Connection, records: list[Record], wait_after: float
    ) -> tuple[list[Record], list[Record]]:
        parents, latest = earlier_records(connection, records)
        ready, waiting = [], []
        for record in records:
            if marks := record.fingerprint:
                parent, last = parents.get(marks.follows), latest.get((record.team, record.conversation))
                resent = last and last.fingerprint and last.fingerprint.follows == marks.follows
                if record.turn and not parent and not resent and wait_after < record.ended <= time.time():
                    waiting.append(record)
                    continue
                try:
                    diagnose(record, parent, last)
                except Exception as error:
                    get_log().error("diagnosis_failed", request_id=record.request_id, error=crash_site(error))
                if marks.link:
                    parents[marks.link] = latest[record.team, record.conversation] = record
            ready.append(record)
        return ready, waiting
