"""A stored exchange as a line of JSON or a row of CSV."""

from __future__ import annotations

from typing import Any

import msgspec

from toolmend.audit.search import Stored, iso
from toolmend.telemetry.record import Record

_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_PLAIN = (
    "request_id",
    "team",
    "app",
    "conversation",
    "model",
    "method",
    "path",
    "status",
    "outcome",
    "stop_reason",
    "policy",
    "duration_ms",
)
_TOKENS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
CSV_COLUMNS = (
    "time",
    *_PLAIN,
    *_TOKENS,
    "tool_calls",
    "denied_calls",
    "tool_results",
    "failed_results",
    "findings",
    "diagnoses",
)


def as_json(stored: Stored) -> bytes:
    fields = {"time": iso(stored.record.started), **msgspec.structs.asdict(stored.record)}
    del fields["held"]
    fields |= {"writer": stored.writer, "seq": stored.seq, "mac": stored.mac}
    if stored.content:
        fields["content"] = msgspec.Raw(stored.content)
    return msgspec.json.encode(fields)


def printable(text: str) -> str:
    """With nothing that a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = printable(value)
    # A spreadsheet set to split at semicolons starts a new cell after each.
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(_FORMULA) else part for part in text.split(";")
    )


def as_csv(record: Record) -> list[Any]:
    lists = (
        [call.label for call in record.tool_calls],
        [call.label for call in record.tool_calls if call.denied],
        [result.label for result in record.tool_results],
        [result.label for result in record.tool_results if result.is_error],
        [f"{each.rule}={each.action}" for each in record.findings],
        [each.kind for each in record.diagnoses],
    )
    plain = [getattr(record, name) for name in _PLAIN]
    return [
        _cell(each)
        for each in (iso(record.started), *plain, *map(record.tokens, _TOKENS), *map(" ".join, lists))
    ]
