"""An edited text as ranges of the original and the words that were added, so that it holds no content."""

from __future__ import annotations

import re
from typing import TypeAlias

# Bytes to insert, or a range of the original to copy.
Step: TypeAlias = bytes | tuple[int, int]

_LOOKAHEAD = 32
_WORD = re.compile(rb"\w{4,}")
_TOKEN = re.compile(rb"\\u[0-9a-fA-F]{4}|\\.|\w+|.", re.DOTALL)


def delta(original: bytes, edited: bytes, offset: int, most_tokens: int) -> list[Step] | None:
    """Ranges count from `offset`. None where the edit rewrote the content itself, as re-encoding does."""
    steps: list[Step] = []
    added = b""
    position = 0
    for _ in range(most_tokens):
        token = _TOKEN.match(edited, position)
        if token is None:
            return [*steps, added]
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
    return [step if isinstance(step, bytes) else original[step[0] : step[1]] for step in steps]
