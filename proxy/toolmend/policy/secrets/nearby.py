"""What stands near a place in a text, or near a string in a JSON document."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from toolmend.wire.strings import Span, origins, unescape

_LONGEST_GAP = 4096
_LONGEST_STRING = 1024
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_BOUNDARIES = (b"role", b"messages", b"system", b"tools")


def within_lines(text: bytes, start: int, end: int, lines: int) -> bool:
    """Whether at most so many line breaks, real or escaped, lie between the two places."""
    return end - start <= _LONGEST_GAP and all(
        text.count(line_break, start, end) <= lines for line_break in (b"\n", b"\\n")
    )


class JsonString(NamedTuple):
    start: int
    escaped: bytes

    @classmethod
    def at(cls, document: bytes, bounds: list[int], number: int) -> JsonString | None:
        """None if it is too long to be one line or one value."""
        start, end = bounds[2 * number] + 1, bounds[2 * number + 1]
        return cls(start, document[start:end]) if end - start <= _LONGEST_STRING else None

    @property
    def text(self) -> bytes:
        return unescape(self.escaped)

    def in_document(self, span: Span) -> Span:
        """Where this part of `text` lies."""
        origin = origins(self.escaped, span)
        return self.start + origin[span[0]], self.start + origin[span[1]]


def neighbours(
    document: bytes, bounds: list[int], number: int, *, back: bool = False
) -> Iterator[JsonString]:
    """The short strings and keys after this one, in its own list or object and in those beside it; or those
    before it, in its own alone. Never another message's: each must be redacted the same on every turn."""
    depth = 0
    for other in range(number - 1, -1, -1) if back else range(number + 1, len(bounds) // 2):
        later = other + 1 if back else other
        for mark in document[bounds[2 * later - 1] : bounds[2 * later]].translate(None, _NOT_BRACKETS):
            depth += 1 if mark in b"[{" else -1
            if back or depth < -1:
                return
        string = JsonString.at(document, bounds, other)
        if string is None or string.escaped in _BOUNDARIES:
            return
        yield string
