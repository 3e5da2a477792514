"""For `check` alone: the instruction that a result holds, and the policy entry that would move it.

The proxy never quotes such a text, since it may be an attacker's. Offline, the reader has the file anyway.
"""

from __future__ import annotations

import glob
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from toolmend.engine.findings import Finding
from toolmend.instructions.json_strings import Found
from toolmend.instructions.proof import Proofs, Source
from toolmend.rules.content import instruction_in_result
from toolmend.wire.request import Request
from toolmend.wire.splice import Path

WARNING = (
    "Add an entry only if your own application wrote this text. If it came from a page, a file or a user, "
    "it is an injection, and the entry would give it the user's authority. `json_field` and `tag` vouch for "
    "whatever that tool returns there."
)
NO_ENTRY = "No entry reaches it where it stands. Put it at the start or the end of the result, or sign it."

_MOST_SHOWN = 3
_LONGEST_SHOWN = 2000
_OPENING_TAG = re.compile(r"<([\w-]+)>")


class Declaration(NamedTuple):
    sentence: str
    entry: dict[str, Any] | None  # for the policy's `instructions`


def declarations(finding: Finding, path: Path, request: Request, proofs: Proofs) -> list[Declaration]:
    """`path` is the finding's place within `request`."""
    if finding.rule != instruction_in_result.RULE.name or finding.action != "observe":
        return []
    result = next((each for each in request.history.newest.results if each.path == path), None)
    if result is None:
        return []
    tool = instruction_in_result.tool_of(result)
    return [
        Declaration(found.instruction[:_LONGEST_SHOWN], _entry(tool, text, found) if tool else None)
        for text, found in islice(instruction_in_result.undeclared(result, proofs), _MOST_SHOWN)
    ]


def _entry(tool: str, text: str, found: Found) -> dict[str, Any] | None:
    """The first that really takes the instruction out of this text."""
    pattern = glob.escape(tool)
    for key, value in _ways(text, found):
        source = msgspec.convert({"tools": [pattern], key: value}, Source)
        taken = Proofs(sources=(source,)).take(text, tool, "")[1]
        if any(found.instruction.strip() in each.text for each in taken):
            return {"tools": [pattern], key: value}
    return None


def _ways(text: str, found: Found) -> Iterator[tuple[str, str]]:
    """Safest first: an exact sentence is of no use to an outsider."""
    if found.end - found.start <= _LONGEST_SHOWN:
        yield "text", text[found.start : found.end]
    if field := instruction_in_result.field_holding(found, text):
        yield "json_field", field
    if tag := _OPENING_TAG.match(text, found.start):
        yield "tag", tag[1]


def in_quotes(value: str) -> str:
    """As a YAML string, with nothing in it that a terminal would act on."""
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)


def as_yaml(entry: dict[str, Any]) -> str:
    (_, [tool]), (key, value) = entry.items()
    return f"instructions: [{{tools: [{in_quotes(tool)}], {key}: {in_quotes(value)}}}]"
