"""Removes the old end of each chain, a little at a time, so that writers are not kept waiting."""

from __future__ import annotations

from contextlib import closing
from typing import Any

import sqlalchemy as sa

from toolmend.audit.append import add_to_totals
from toolmend.audit.chain import ChainKey, key_for
from toolmend.audit.location import StoreError
from toolmend.audit.rows import read_record
from toolmend.audit.schema import exchanges, totals, writers
from toolmend.audit.store import Store
from toolmend.audit.totals import DAY, HOUR, Counts, Key, tally
from toolmend.audit.verify import chain_rows, ends_are_sealed

_STEP = 1000


class Tampered(StoreError):
    def __init__(self, writer: str) -> None:
        super().__init__(
            f"The chain of writer {writer} does not verify, and pruning would hide that; "
            "run `toolmend audit verify`."
        )


def prune(store: Store, keys: list[ChainKey], before: float) -> int:
    """Returns how many records went."""
    with store.reading() as connection:
        chains = connection.execute(sa.select(writers.c.writer, writers.c.key_id)).all()
    signed = {writer: key_for(key_id, keys, allow_unkeyed=True) for writer, key_id in chains}
    removed = 0
    for writer, key in signed.items():
        if key is None:
            raise Tampered(writer)
        while step := _step(store, writer, key, before):
            removed += step
    return removed


def _step(store: Store, writer: str, key: ChainKey, before: float) -> int:
    hours: dict[Key, Counts] = {}
    with store.reading() as connection:
        ends = connection.execute(sa.select(writers).where(writers.c.writer == writer)).one()
        if not ends_are_sealed(key, ends):
            raise Tampered(writer)
        seq, mac = ends.base_seq, ends.base_mac
        query = chain_rows(writer).limit(_STEP).execution_options(yield_per=200)
        with closing(connection.execute(query)) as rows:
            for row in rows.mappings():
                if key.row(mac, row) != row["mac"]:
                    raise Tampered(writer)
                if row["started"] >= before:
                    break
                seq, mac = row["seq"], row["mac"]
                tally([read_record(row["record"])], hours)
    if not hours:
        return 0
    with store.writing() as connection:
        base = {"base_seq": seq, "base_mac": mac, "base_seal": key.base(writer, seq, mac)}
        unmoved = (writers.c.writer == writer, writers.c.base_seq == ends.base_seq)
        if not connection.execute(writers.update().where(*unmoved).values(base)).rowcount:
            return 0  # another prune is at work on this chain
        connection.execute(exchanges.delete().where(exchanges.c.writer == writer, exchanges.c.seq <= seq))
        add_to_totals(connection, {each: -counts for each, counts in hours.items()})
        connection.execute(_emptied(hours))
    return int(seq - ends.base_seq)


def _emptied(hours: dict[Key, Counts]) -> sa.Delete:
    buckets: set[Any] = {each.bucket // span * span for each in hours for span in (HOUR, DAY)}
    return totals.delete().where(
        totals.c.span.in_((HOUR, DAY)),
        totals.c.kind.in_({each.kind for each in hours}),
        totals.c.bucket.in_(buckets),
        totals.c["count"] == 0,
        totals.c.results == 0,
    )
