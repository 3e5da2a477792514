"""One writer's chain, and the transaction that adds a batch of records to it."""

from __future__ import annotations

import secrets
import time
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from msgspec.structs import astuple

from toolmend.audit.chain import ChainKey
from toolmend.audit.diagnose import diagnose
from toolmend.audit.earlier import earlier_records
from toolmend.audit.rows import to_row
from toolmend.audit.schema import exchanges, totals, writers
from toolmend.audit.store import Store, insert_many
from toolmend.audit.totals import COUNTERS, Counts, Key, by_hour_and_day, tally
from toolmend.telemetry.log import crash_site, get_log
from toolmend.telemetry.record import Record

_ADVANCE = writers.update().where(
    writers.c.writer == sa.bindparam("known_writer"), writers.c.head_mac == sa.bindparam("known_mac")
)
_ADD = (
    f"ON CONFLICT ({', '.join(totals.primary_key.columns.keys())}) DO UPDATE SET "
    + "".join(f"{name} = totals.{name} + excluded.{name}, " for name in COUNTERS)
    + "example = CASE WHEN excluded.example > totals.example THEN excluded.example ELSE totals.example END"
)
_BLANK = Record("", 0, "", "", "other")
_KEPT_WHEN_BARE = ("request_id", "started", "route", "team", "policy", "status", "outcome", "crashes")
_IN_COLUMN_ORDER = itemgetter(*exchanges.columns.keys())


def add_to_totals(connection: sa.Connection, hours: dict[Key, Counts]) -> None:
    # In one order for everyone, so that writers cannot deadlock.
    rows = [(span, *key, *astuple(counts)) for (span, key), counts in sorted(by_hour_and_day(hours).items())]
    insert_many(connection, totals, rows, _ADD)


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


class _Head(NamedTuple):
    writer: str
    seq: int = 0
    mac: str = ""
    lost: int = 0


class Appender:
    def __init__(self, store: Store, key: ChainKey) -> None:
        self._store = store
        self._key = key
        self._head: _Head | None = None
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
            rows, hours = [_row(each) for each in ready], tally(ready)
            with self._store.writing() as connection:
                head = self._extend(connection, rows, lost)
                insert_many(connection, exchanges, [_IN_COLUMN_ORDER(row) for row in rows])
                add_to_totals(connection, hours)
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

    def _extend(self, connection: sa.Connection, rows: list[dict[str, Any]], lost: int) -> _Head:
        if known := self._head:
            head = self._link(rows, known, lost)
            unmoved = {"known_writer": known.writer, "known_mac": known.mac}
            if connection.execute(_ADVANCE, unmoved | self._sealed(head)).rowcount:
                return head
            # The head is not as we left it, and what we did not write we do not sign.
            get_log().warning("audit_chain_restarted", writer=known.writer, seq=known.seq)
        writer = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"
        head = self._link(rows, _Head(writer), lost)
        base = {"base_seq": 0, "base_mac": "", "base_seal": self._key.base(writer, 0, "")}
        connection.execute(
            writers.insert(), {"writer": writer, "key_id": self._key.id} | base | self._sealed(head)
        )
        return head

    def _link(self, rows: list[dict[str, Any]], head: _Head, lost: int) -> _Head:
        writer, seq, mac, _ = head
        for row in rows:
            seq += 1
            row["writer"], row["seq"] = writer, seq
            row["mac"] = mac = self._key.row(mac, row)
        return _Head(writer, seq, mac, head.lost + lost)

    def _sealed(self, head: _Head) -> dict[str, Any]:
        return {
            "head_seq": head.seq,
            "head_mac": head.mac,
            "lost": head.lost,
            "head_seal": self._key.head(*head),
        }
