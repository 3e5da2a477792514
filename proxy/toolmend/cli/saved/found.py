"""What reading a file gives."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from toolmend.engine.body import BodyKind


class Saved(NamedTuple):
    line: int
    body: bytes
    kind: BodyKind = "messages"
    bare: bool = False  # the file held only the `messages` list
    message_lines: tuple[int, ...] = ()  # where each message is, if `body` is not the file's own text

    def line_of_message(self, index: int) -> int:
        return self.message_lines[min(index, len(self.message_lines) - 1)]


class Unusable(NamedTuple):
    line: int
    cause: str


class Value(NamedTuple):
    """One JSON value in a file."""

    line: int
    raw: bytes
    parsed: Any


Found: TypeAlias = Saved | Unusable
