"""An edited text as ranges of the original and the words that were added, so that it holds no content."""

from __future__ import annotations

import re
from typing import TypeAlias

import msgspec

from toolmend.wire.blocks import json_text
from toolmend.wire.pace import pace
from toolmend.wire.splice import encode


class AsText(msgspec.Struct, frozen=True, gc=False):
    """A range that holds a JSON value, which is to go as a string."""

    start: int
    end: int


# Bytes to insert, or a range of the original.
Step: TypeAlias = bytes | tuple[int, int] | AsText

_MAX_TOKENS = 400  # between two values
_MAX_VALUES = 64
_LOOKAHEAD = 32
_WORD = re.compile(rb"\w{4,}")
_TOKEN = re.compile(rb"\\u[0-9a-fA-F]{4}|\\.|\w+|.", re.DOTALL)


def delta(original: bytes, edited: bytes, offset: int, values: list[bytes]) -> list[Step] | None:
    """Ranges count from `offset`. `values` are those of the original that should have become text, in order.

    None where the edit rewrote the content in another way, so that the steps would have to hold it."""
    if len(values) > _MAX_VALUES:
        return None
    steps: list[Step] = []
    position = 0
    for value in values:
        text = _as_text(value)
        source, start = original.find(value), edited.find(text, position)
        before = _copied(original, edited[position:start], offset) if source >= 0 and start >= 0 else None
        if before is None:
            return None
        steps += [*before, AsText(offset + source, offset + source + len(value))]
        position = start + len(text)
    rest = _copied(original, edited[position:], offset)
    return None if rest is None else steps + rest


def _as_text(value: bytes) -> bytes:
    return encode(json_text(value))


def _copied(original: bytes, edited: bytes, offset: int) -> list[Step] | None:
    steps: list[Step] = []
    added = b""
    position = 0
    for _ in range(_MAX_TOKENS):
        token = _TOKEN.match(edited, position)
        if token is None:
            return [*steps, added]
        pace()
        source = original.find(edited[position : position + _LOOKAHEAD])
        if source < 0 and (_WORD.match(token[0]) or not token[0].isascii()):
            source = original.find(token[0])
        if source >= 0:
            length = _in_common(original, source, edited, position)
            steps += [added, (offset + source, offset + source + length)]
            added, position = b"", position + length
        elif token[0].isascii():
            added, position = added + token[0], token.end()
        else:
            break
    return None


def _in_common(original: bytes, source: int, edited: bytes, position: int) -> int:
    """How many bytes are the same in both from these offsets on."""
    view = memoryview(edited)
    same, most = 0, min(len(original) - source, len(edited) - position)
    while same < most:
        middle = (same + most + 1) // 2
        if original.startswith(view[position + same : position + middle], source + same):
            same = middle
        else:
            most = middle - 1
    return same


def applied(steps: tuple[Step, ...], original: memoryview) -> list[bytes | memoryview]:
    parts: list[bytes | memoryview] = []
    for step in steps:
        if isinstance(step, tuple):
            parts.append(original[step[0] : step[1]])
        elif isinstance(step, bytes):
            parts.append(step)
        else:
            parts.append(_as_text(bytes(original[step.start : step.end])))
    return parts
