"""What a record adds to the running totals. Writing, pruning, verifying and reading all count here."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from operator import add
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from toolmend.telemetry.record import Record

HOUR = 3600
DAY = 24 * HOUR
_MAX_BYTES = 512
REPEATED_INSTRUCTION = "repeated-instruction"

Kind: TypeAlias = Literal["traffic", "tool", "finding", "diagnosis"]


class Counts(msgspec.Struct, gc=False):
    count: int = 0  # exchanges; for a tool, calls
    failed: int = 0  # for a tool, error results
    repaired: int = 0
    denied: int = 0
    invalid: int = 0
    results: int = 0
    result_bytes: int = 0
    waits: int = 0
    wait_ms: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    lost_tokens: int = 0
    example: str = ""  # the newest exchange; only a hint, which is checked when it is followed

    @property
    def numbers(self) -> tuple[int, ...]:
        return msgspec.structs.astuple(self)[:-1]

    def __add__(self, other: Counts) -> Counts:
        sums: list[Any] = list(map(add, self.numbers, other.numbers))
        sums.append(max(self.example, other.example))
        return Counts(*sums)

    def __neg__(self) -> Counts:
        negated: list[Any] = [-number for number in self.numbers]
        return Counts(*negated)

    @property
    def error_rate(self) -> float | None:
        return self.failed / self.results if self.results else None

    @property
    def mean_wait_ms(self) -> float | None:
        return self.wait_ms / self.waits if self.waits else None

    @property
    def mean_result_bytes(self) -> float | None:
        return self.result_bytes / self.results if self.results else None

    @property
    def cache_share(self) -> float | None:
        prompt = self.input_tokens + self.cache_read_tokens + self.cache_write_tokens
        return self.cache_read_tokens / prompt if prompt else None


COUNTERS = Counts.__struct_fields__[:-1]


class Key(NamedTuple):
    kind: Kind
    bucket: int  # Unix time
    team: str
    app: str
    name: str  # of the tool, rule or diagnosis
    detail: str  # a finding's action, or a diagnosis's tool


@lru_cache(4096)
def column_text(text: str | None) -> str:
    """PostgreSQL's text holds no NUL or lone surrogate, and its indexes no long value."""
    return (
        text.encode(errors="replace")[:_MAX_BYTES].decode(errors="ignore").replace("\0", "?") if text else ""
    )


def was_denied(record: Record) -> bool:
    """The request was refused, or a call was kept from the client."""
    return record.outcome == "refused" or any(each.action == "reject" for each in record.findings)


def was_repaired(record: Record) -> bool:
    return any(each.action == "fix" for each in record.findings)


def counted_results(record: Record) -> bool:
    """A client sends its results again after a failure, so only their first answered trip counts."""
    return record.outcome == "ok" and not record.resent


def tally(records: Iterable[Record], into: dict[Key, Counts] | None = None) -> dict[Key, Counts]:
    """By the hour."""
    table: dict[Any, Counts] = {} if into is None else into

    def row(record: Record, kind: Kind, name: str = "", detail: str = "") -> Counts:
        key = (kind, *place, column_text(name), column_text(detail))
        counts = table.get(key) or table.setdefault(Key._make(key), Counts())
        counts.example = max(counts.example, record.request_id)
        return counts

    for record in records:
        place = (int(record.started) // HOUR * HOUR, record.team or "", column_text(record.app))
        traffic = row(record, "traffic")
        traffic.count += 1
        if was_denied(record):
            traffic.denied += 1
        elif record.outcome != "ok":
            traffic.failed += 1
        elif record.findings:
            traffic.repaired += was_repaired(record)
        traffic.input_tokens += record.tokens("input_tokens")
        traffic.output_tokens += record.tokens("output_tokens")
        traffic.cache_read_tokens += record.tokens("cache_read_input_tokens")
        traffic.cache_write_tokens += record.tokens("cache_creation_input_tokens")
        for rule, action in {(each.rule, each.action) for each in record.findings}:
            row(record, "finding", rule, action).count += 1
        for call in record.tool_calls:
            tool = row(record, "tool", call.label)
            tool.count += 1
            tool.invalid += call.invalid
            tool.denied += call.denied
        for diagnosis in record.diagnoses:
            found = row(record, "diagnosis", diagnosis.kind, diagnosis.tool)
            found.count += 1
            found.lost_tokens += diagnosis.tokens
            traffic.lost_tokens += diagnosis.tokens
        if not counted_results(record):
            continue
        for result in record.tool_results:
            tool = row(record, "tool", result.label)
            tool.results += 1
            tool.failed += result.is_error
            tool.result_bytes += result.bytes
            if result.wait_ms is not None:
                tool.waits += 1
                tool.wait_ms += result.wait_ms
        for name, seen in record.fingerprint.instructions if record.fingerprint else ():
            row(record, "diagnosis", f"{REPEATED_INSTRUCTION}:{seen}", name).count += 1
    return table


def by_hour_and_day(hours: dict[Key, Counts]) -> dict[tuple[int, Key], Counts]:
    table = {(HOUR, key): counts for key, counts in hours.items()}
    for key, counts in hours.items():
        day = (DAY, Key(key.kind, key.bucket // DAY * DAY, *key[2:]))
        table[day] = table[day] + counts if day in table else counts
    return table
