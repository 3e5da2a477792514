"""The strings of a JSON document, by byte offset. Repeated keys and escapes hide none of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, count
from operator import add
from typing import TypeAlias

import msgspec

from toolmend.wire.splice import Key, Path

Span: TypeAlias = tuple[int, int]

_UNICODE = re.compile(rb"\\u(?:[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|[0-9a-fA-F]{4})")
_ESCAPE = re.compile(rb'(?:\\["\\/bfnrt])++|' + _UNICODE.pattern)
_STRUCTURE = re.compile(rb"[\[\]{},:]")
_SHORT = {
    b'\\"': b'"',
    b"\\/": b"/",
    b"\\b": b"\b",
    b"\\f": b"\f",
    b"\\n": b"\n",
    b"\\r": b"\r",
    b"\\t": b"\t",
}
_SET_ASIDE = b"\xff"  # never part of UTF-8


def string_bounds(document: bytes) -> list[int]:
    """String `n` is `document[bounds[2 * n] + 1 : bounds[2 * n + 1]]`. One that is cut runs to the end."""
    pieces = document.replace(b"\\\\", b"__").replace(b'\\"', b"__").split(b'"')
    bounds = list(map(add, accumulate(map(len, pieces)), count()))  # each earlier quote is one more byte
    return bounds[:-1] if len(bounds) % 2 else bounds


@lru_cache(4096)
def _character(escape: bytes) -> bytes:
    try:
        return msgspec.json.decode(b'"%s"' % escape, type=str).encode()
    except msgspec.DecodeError:
        return b"?"  # half of a surrogate pair


def unescape(text: bytes) -> bytes:
    """Undo one level of JSON escapes. What is not an escape stays, so the text need not be JSON."""
    if b"\\" not in text:
        return text
    text = text.replace(b"\\\\", _SET_ASIDE)
    for escape, value in _SHORT.items():
        text = text.replace(escape, value)
    return _UNICODE.sub(lambda escape: _character(escape[0]), text).replace(_SET_ASIDE, b"\\")


def origins(escaped: bytes, offsets: Iterable[int]) -> dict[int, int]:
    """Where these offsets in `unescape(escaped)` lie in `escaped`."""
    found = {}
    escapes = _ESCAPE.finditer(escaped)
    escape, shift = next(escapes, None), 0
    for offset in sorted(offsets):
        inside = 0
        while escape and escape.start() - shift < offset:
            start, end = escape.span()
            length = end - start
            kept = len(_character(escape[0])) if escaped.startswith(b"\\u", start) else length // 2
            if offset < start - shift + kept:  # within a run of two-byte escapes
                inside = offset - (start - shift)
                break
            escape, shift = next(escapes, None), shift + length - kept
        found[offset] = offset + shift + inside
    return found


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


_key = msgspec.json.Decoder(str).decode


def _step(document: bytes, step: int | Span) -> Key:
    # No key that matters is this long, even with every letter escaped.
    if isinstance(step, int):
        return step
    return _key(document[step[0] : step[1]]) if step[1] - step[0] < 256 else "…"


def replaced(document: bytes, edits: Iterable[tuple[int, int, bytes]]) -> bytes:
    """The edits are in order and do not overlap."""
    kept: list[bytes] = []
    position = 0
    for start, end, text in edits:
        kept += (document[position:start], text)
        position = end
    return b"".join([*kept, document[position:]])
