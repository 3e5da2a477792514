"""The strings of a JSON document, by byte offset. Repeated keys and escapes hide none of them."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TypeAlias

import msgspec

from toolmend.wire.splice import Key, Path

Span: TypeAlias = tuple[int, int]

_ESCAPE = re.compile(
    rb'\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|["\\/bfnrt])'
)
_STRUCTURE = re.compile(rb"[\[\]{},:]")
_SHORT = {
    b"\\" + bytes([name]): bytes([value]) for name, value in zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True)
}


def string_bounds(document: bytes) -> list[int]:
    """String `n` is `document[bounds[2 * n] + 1 : bounds[2 * n + 1]]`. One that is cut runs to the end."""
    pieces = document.replace(b"\\\\", b"__").replace(b'\\"', b"__").split(b'"')
    bounds = list(accumulate([len(piece) + 1 for piece in pieces], initial=-1))[1:]
    return bounds[:-1] if len(bounds) % 2 else bounds


class Unescaped:
    """Text with one level of JSON escapes undone, and the way back to offsets in the escaped text."""

    def __init__(self, escaped: bytes) -> None:
        self._ends = [0]  # of each escape, in `text`
        self._shifts = [0]
        self.text = _ESCAPE.sub(self._undo, escaped)

    def _undo(self, escape: re.Match[bytes]) -> bytes:
        try:
            value = _SHORT.get(escape[0]) or msgspec.json.decode(b'"%s"' % escape[0], type=str).encode()
        except msgspec.DecodeError:
            value = b"?"  # half of a surrogate pair
        self._shifts.append(self._shifts[-1] + len(escape[0]) - len(value))
        self._ends.append(escape.end() - self._shifts[-1])
        return value

    def origin(self, offset: int) -> int:
        return offset + self._shifts[bisect_right(self._ends, offset) - 1]


def paths_of(document: bytes, offsets: Sequence[int], depth: int) -> Iterator[tuple[Path, str | None]]:
    """For each sorted offset in a string of valid JSON: its path, cut to `depth`, and the key that it is
    the value of. That is "" in an array, and None if the string is itself a key."""
    bounds = string_bounds(document)
    stack: list[int | Span] = []  # an index, or the last key
    wanted = iter(offsets)
    offset = next(wanted, None)
    position, is_key = 0, False
    for opening, closing in zip(bounds[::2], bounds[1::2], strict=True):
        for mark in _STRUCTURE.findall(document, position, opening):
            if mark in b"[{":
                stack.append(0 if mark == b"[" else (0, 0))
            elif mark in b"]}":
                stack.pop()
            elif isinstance(stack[-1], int):
                stack[-1] += 1
            is_key = mark != b":" and bool(stack) and not isinstance(stack[-1], int)
        position = closing + 1
        if is_key:
            stack[-1] = (opening, position)
        while offset is not None and offset < closing:
            steps = stack[: min(depth, len(stack) - is_key)]
            last = _step(document, stack[-1])
            yield (
                tuple(_step(document, step) for step in steps),
                None if is_key else "" if isinstance(last, int) else last,
            )
            offset = next(wanted, None)
        if offset is None:
            return


def _step(document: bytes, step: int | Span) -> Key:
    # No key that matters is this long, even with every letter escaped.
    if isinstance(step, int):
        return step
    return msgspec.json.decode(document[step[0] : step[1]], type=str) if step[1] - step[0] < 256 else "…"


def replaced(document: bytes, edits: Iterable[tuple[int, int, bytes]]) -> bytes:
    """The edits are in order and do not overlap."""
    kept: list[bytes] = []
    position = 0
    for start, end, text in edits:
        kept += (document[position:start], text)
        position = end
    return b"".join([*kept, document[position:]])
