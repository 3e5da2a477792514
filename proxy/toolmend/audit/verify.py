"""Checks every chain, and then the totals against the records."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import sqlalchemy as sa

from toolmend.audit.chain import UNKEYED, ChainKey, key_for
from toolmend.audit.location import StoreError
from toolmend.audit.rows import read_record
from toolmend.audit.schema import exchanges, totals, writers
from toolmend.audit.search import clock
from toolmend.audit.totals import COUNTERS, Counts, Key, by_hour_and_day, tally

_MAX_PROBLEMS = 100


class Head(msgspec.Struct, forbid_unknown_fields=True):
    seq: int
    mac: str


class Checkpoint(msgspec.Struct, forbid_unknown_fields=True):
    writers: dict[str, Head]


@dataclass
class Verification:
    heads: dict[str, Head] = field(default_factory=dict)
    records: int = 0
    pruned: int = 0
    lost: int = 0
    unkeyed: int = 0  # chains
    problems: list[str] = field(default_factory=list)
    more_problems: int = 0

    def note(self, problem: str) -> None:
        if len(self.problems) < _MAX_PROBLEMS:
            self.problems.append(problem)
        else:
            self.more_problems += 1


def ends_are_sealed(key: ChainKey, ends: sa.Row[Any]) -> bool:
    return bool(
        ends.head_seal == key.head(ends.writer, ends.head_seq, ends.head_mac, ends.lost)
        and ends.base_seal == key.base(ends.writer, ends.base_seq, ends.base_mac)
        and all(type(number) is int for number in (ends.head_seq, ends.base_seq, ends.lost))
    )


def chain_rows(writer: str) -> sa.Select[Any]:
    return sa.select(exchanges).where(exchanges.c.writer == writer).order_by(exchanges.c.seq)


def _missing(first: int, last: int) -> str:
    return f"record {first} is missing" if first == last else f"records {first} to {last} are missing"


class _Verifier:
    def __init__(self, connection: sa.Connection, checkpoint: Checkpoint) -> None:
        self._connection = connection
        self._saved = checkpoint.writers
        self._hours: dict[Key, Counts] = {}
        self.found = Verification()

    def chain(self, ends: sa.Row[Any], key: ChainKey) -> Iterator[str]:
        seq, mac, saved = ends.base_seq, ends.base_mac, self._saved.get(ends.writer)
        at_checkpoint = mac if saved and saved.seq == seq else None
        rows = self._connection.execute(chain_rows(ends.writer).execution_options(yield_per=200))
        for row in rows.mappings():
            self.found.records += 1
            if type(row["seq"]) is not int or row["seq"] <= seq:
                yield f"{row['request_id']} is out of place"
                continue
            if row["seq"] > seq + 1:
                yield f"{_missing(seq + 1, row['seq'] - 1)}, before {row['request_id']}"
            elif key.row(mac, row) != row["mac"]:
                yield f"record {row['seq']} ({row['request_id']}) was edited, moved or inserted"
            else:
                self._count(row["record"])
            seq, mac = row["seq"], row["mac"]
            at_checkpoint = mac if saved and saved.seq == seq else at_checkpoint
        if seq < ends.head_seq:
            yield f"{_missing(seq + 1, ends.head_seq)}, at its end"
        elif (seq, mac) != (ends.head_seq, ends.head_mac):
            yield "its last record is not the one that the writer sealed"
        elif saved and saved.seq > seq:
            yield f"{_missing(seq + 1, saved.seq)}, which the checkpoint had"
        elif saved and saved.seq >= ends.base_seq and at_checkpoint != saved.mac:
            yield "it differs from the checkpoint"

    def _count(self, record: str) -> None:
        try:
            tally([read_record(record)], self._hours)
        except StoreError:
            self.found.note("A record is in its chain, but cannot be read.")

    def totals(self) -> Iterator[str]:
        expected = by_hour_and_day(self._hours)
        query = sa.select(totals.c.span, *totals.c[Key._fields], *totals.c[COUNTERS])
        wrong = []
        for span, *values in self._connection.execute(query.execution_options(yield_per=2000)):
            key, numbers = Key(*values[: len(Key._fields)]), tuple(values[len(Key._fields) :])
            counts = expected.pop((span, key), None)
            if counts is None or counts.numbers != numbers:
                wrong.append(key)
        for key in [*wrong, *(key for _, key in expected)]:
            when = clock(key.bucket) if isinstance(key.bucket, int) and 0 <= key.bucket < 2**33 else "no time"
            yield f"The total for {f'{key.kind} {key.name}'.strip()} at {when} does not match the records."


def verify(
    connection: sa.Connection,
    keys: list[ChainKey],
    checkpoint: Checkpoint | None = None,
    *,
    allow_unkeyed: bool = False,
) -> Verification:
    checkpoint = checkpoint or Checkpoint({})
    verifier = _Verifier(connection, checkpoint)
    found = verifier.found
    for ends in connection.execute(sa.select(writers).order_by(writers.c.writer)).all():
        found.heads[ends.writer] = Head(ends.head_seq, ends.head_mac)
        found.unkeyed += ends.key_id == UNKEYED
        key = key_for(ends.key_id, keys, allow_unkeyed=allow_unkeyed)
        if key is None:
            how = "no key (--allow-unkeyed accepts that)" if ends.key_id == UNKEYED else "another key"
            found.note(f"Writer {ends.writer}: its chain was made with {how}.")
        elif not ends_are_sealed(key, ends):
            found.note(f"Writer {ends.writer}: its row in `writers` was edited.")
        else:
            found.pruned += ends.base_seq
            found.lost += ends.lost
            for problem in verifier.chain(ends, key):
                found.note(f"Writer {ends.writer}: {problem}.")
    strays = sa.select(exchanges.c.writer).where(exchanges.c.writer.not_in(sa.select(writers.c.writer)))
    for writer in connection.scalars(strays.distinct()):
        found.note(f"Writer {writer}: it has records, but no row in `writers`.")
    for writer in checkpoint.writers.keys() - found.heads.keys():
        found.note(f"Writer {writer}: the checkpoint has it, and it is gone.")
    if not found.problems:
        for problem in verifier.totals():
            found.note(problem)
    return found
