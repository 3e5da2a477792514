"""One writer's chain, and the transaction that adds a batch of records to it."""

from __future__ import annotations

import secrets
import time
from collections.abc import Collection
from functools import cache
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from toolmend.audit.chain import ChainKey
from toolmend.audit.diagnose import diagnose
from toolmend.audit.rows import to_row
from toolmend.audit.schema import exchanges, totals, writers
from toolmend.audit.store import Store
from toolmend.audit.totals import COUNTERS, HOUR, Counts, Key, by_hour_and_day, column_text, tally
from toolmend.telemetry.log import crash_site, get_log
from toolmend.telemetry.record import Record

_ADVANCE = writers.update().where(
    writers.c.writer == sa.bindparam("known_writer"), writers.c.head_mac == sa.bindparam("known_mac")
)
_LINES = msgspec.json.Decoder(Record)


@cache
def _newest_query(column: str, is_sqlite: bool) -> sa.Select[Any]:
    keys = sa.bindparam("keys", type_=sa.Text)
    each = sa.func.json_each(keys) if is_sqlite else sa.func.json_array_elements_text(sa.cast(keys, sa.JSON))
    wanted = each.table_valued("value")
    newest = sa.select(exchanges.c.record).where(exchanges.c[column] == wanted.c.value)
    if column == "conversation":
        newest = newest.where(exchanges.c.outcome == "ok")
    one = newest.order_by(exchanges.c.started.desc()).limit(1).scalar_subquery()
    # As one value, since each row fetched gives up the GIL.
    return sa.select(sa.func.aggregate_strings(one, "\n")).select_from(wanted)


def _newest(connection: sa.Connection, column: str, keys: Collection[str]) -> list[Record]:
    if not keys:
        return []
    query = _newest_query(column, connection.dialect.name == "sqlite")
    found = []
    for line in (connection.scalar(query, {"keys": msgspec.json.encode(list(keys)).decode()}) or "").split(
        "\n"
    ):
        try:
            found.append(_LINES.decode(line))
        except msgspec.DecodeError:
            continue  # a damaged row must not stop new ones from being stored
    return found


def by_link(connection: sa.Connection, links: Collection[str]) -> dict[str, Record]:
    return {each.fingerprint.link: each for each in _newest(connection, "link", links) if each.fingerprint}


@cache
def _upsert(is_sqlite: bool) -> sa.Insert:
    insert: Any
    if is_sqlite:
        insert, greatest = sqlite.insert(totals), sa.func.max
    else:
        from sqlalchemy.dialects import postgresql

        insert, greatest = postgresql.insert(totals), sa.func.greatest  # type: ignore[assignment]
    sums = {name: totals.c[name] + insert.excluded[name] for name in COUNTERS}
    sums["example"] = greatest(totals.c.example, insert.excluded.example)
    upsert: sa.Insert = insert.on_conflict_do_update(index_elements=list(totals.primary_key), set_=sums)
    return upsert


def add_to_totals(connection: sa.Connection, hours: dict[Key, Counts]) -> None:
    # In one order for everyone, so that writers cannot deadlock.
    rows = [
        {"span": span, **key._asdict(), **msgspec.structs.asdict(counts)}
        for (span, key), counts in sorted(by_hour_and_day(hours).items())
    ]
    if rows:
        connection.execute(_upsert(connection.dialect.name == "sqlite"), rows)


class Appender:
    def __init__(self, store: Store, key: ChainKey) -> None:
        self._store = store
        self._key = key
        self._writer = ""
        self._seq, self._mac, self._lost = 0, "", 0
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
            rows, hours = [self._row(each) for each in ready], tally(ready, HOUR)
            with self._store.writing() as connection:
                head = self._extend(connection, rows, lost)
                if rows:
                    connection.execute(exchanges.insert(), rows)
                    add_to_totals(connection, hours)
            self._writer, self._seq, self._mac, self._lost = head
        self._in_doubt = False
        return waiting

    def _diagnose(
        self, connection: sa.Connection, records: list[Record], wait_after: float
    ) -> tuple[list[Record], list[Record]]:
        marked = [(each, each.fingerprint) for each in records if each.fingerprint]
        parents = by_link(connection, {marks.follows for each, marks in marked if each.turn})
        conversations = {column_text(each.conversation) for each, _ in marked}
        latest = {
            (each.team, each.conversation): each
            for each in _newest(connection, "conversation", conversations)
        }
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

    @staticmethod
    def _row(record: Record) -> dict[str, Any]:
        try:
            return to_row(record)
        except Exception as error:
            get_log().error("audit_content_lost", request_id=record.request_id, error=crash_site(error))
            bare = msgspec.structs.replace(record, held=None, crashes=[*record.crashes, crash_site(error)])
            return to_row(bare)

    def _extend(
        self, connection: sa.Connection, rows: list[dict[str, Any]], lost: int
    ) -> tuple[str, int, str, int]:
        if self._writer:
            head = self._link(rows, self._writer, self._seq, self._mac, self._lost + lost)
            known = {"known_writer": self._writer, "known_mac": self._mac}
            if connection.execute(_ADVANCE, known | self._head_columns(*head)).rowcount:
                return head
            # The head is not as we left it, and what we did not write we do not sign.
            get_log().warning("audit_chain_restarted", writer=self._writer, seq=self._seq)
        writer = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"
        head = self._link(rows, writer, 0, "", lost)
        base = {"base_seq": 0, "base_mac": "", "base_seal": self._key.base(writer, 0, "")}
        connection.execute(
            writers.insert(), {"writer": writer, "key_id": self._key.id} | base | self._head_columns(*head)
        )
        return head

    def _link(
        self, rows: list[dict[str, Any]], writer: str, seq: int, mac: str, lost: int
    ) -> tuple[str, int, str, int]:
        for row in rows:
            seq += 1
            row["writer"], row["seq"] = writer, seq
            row["mac"] = mac = self._key.row(mac, row)
        return writer, seq, mac, lost

    def _head_columns(self, writer: str, seq: int, mac: str, lost: int) -> dict[str, Any]:
        return {
            "head_seq": seq,
            "head_mac": mac,
            "lost": lost,
            "head_seal": self._key.head(writer, seq, mac, lost),
        }
