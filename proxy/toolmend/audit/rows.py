"""A record as a row of `exchanges`, and back."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import msgspec

from toolmend.audit.content import stored_content
from toolmend.audit.location import StoreError
from toolmend.audit.totals import REPEATED_INSTRUCTION, column_text, was_denied, was_repaired
from toolmend.telemetry.record import Record

STATES: dict[str, Callable[[Record], bool]] = {
    "denied": was_denied,
    "repaired": was_repaired,
    "failed": lambda record: record.outcome not in ("ok", "refused"),
    "tool-error": lambda record: any(result.is_error for result in record.tool_results),
    "invalid": lambda record: any(call.invalid for call in record.tool_calls),
}

_RECORD = msgspec.json.Decoder(Record)


@lru_cache(4096)
def tag(kind: str, name: str) -> str:
    return f"{kind}:{quote(column_text(name), safe=':')}"


def _tags(record: Record) -> str:
    """What a search can ask for, between spaces."""
    tags = {tag("rule", each.rule) for each in record.findings}
    tags |= {tag("diagnosis", each.kind) for each in record.diagnoses}
    for call in record.tool_calls:
        tags |= {tag("tool", call.label), tag("tool", call.name)}
    for result in record.tool_results:
        tags |= {tag("tool", result.label), tag("tool", result.name or result.label)}
    if record.fingerprint and record.fingerprint.instructions:
        tags.add(tag("diagnosis", REPEATED_INSTRUCTION))
    tags.update(f"is:{state}" for state, holds in STATES.items() if holds(record))
    return f" {' '.join(sorted(tags))} "


def to_row(record: Record) -> dict[str, Any]:
    """All but the columns of the chain."""
    marks = record.fingerprint and msgspec.structs.replace(record.fingerprint, tool_names=())
    stored = msgspec.structs.replace(record, held=None, fingerprint=marks)
    return {
        "request_id": record.request_id,
        "started": float(record.started),
        "team": record.team or "",
        "app": column_text(record.app),
        "conversation": column_text(record.conversation) or None,
        "model": column_text(record.model) or None,
        "status": record.status,
        "outcome": record.outcome,
        "link": (marks and marks.link) or None,
        "tags": _tags(record),
        "record": msgspec.json.encode(stored).decode(),
        "content": stored_content(record.held) if record.held else None,
    }


def read_record(text: str) -> Record:
    try:
        return _RECORD.decode(text)
    except (msgspec.DecodeError, TypeError):
        raise StoreError("A stored record is damaged; `toolmend audit verify` says which.") from None
