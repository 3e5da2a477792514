"""AWS secret keys: 40 random characters near their name, or near the access key that they belong to."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from toolmend.policy.secrets.nearby import JsonString, within_lines
from toolmend.policy.secrets.randomness import looks_random
from toolmend.wire.strings import Span

KIND = "aws-secret-key"
ANCHOR = r"(?i:secret[_ .-]?access[_ .-]?key|(?:aws|s3a?)[_ .-]?secret)|A[KS]IA[A-Z0-9]{16}"

_LENGTH = 40
_LINES_AFTER, _LINES_BEFORE = 3, 1  # a table has a rule under its heading; a value may precede its name
_STRINGS_AFTER, _STRINGS_BEFORE = 6, 2
# It may follow an escape or a colour code, whose last letter is no part of it.
_KEY = rb"(?:(?<![A-Za-z0-9+/\\])|(?<=\\[nrt])|(?<=\[[mK])|(?<=\dm))[A-Za-z0-9+/]{40}(?![A-Za-z0-9+/=])"


def in_text(text: bytes) -> Iterator[Span]:
    keys = [key.span() for key in re.finditer(_KEY, text) if looks_random(key[0])]
    anchors = [anchor.end() for anchor in re.finditer(ANCHOR.encode(), text)] if keys else []
    for start, end in keys:
        following = bisect_left(anchors, end)
        if (following and within_lines(text, anchors[following - 1], start, _LINES_AFTER)) or (
            following < len(anchors) and within_lines(text, end, anchors[following], _LINES_BEFORE)
        ):
            yield start, end


def has_room_near(bounds: list[int], number: int) -> bool:
    """Whether a string near this one is long enough. It spares a list of names the reading of each."""
    near = bounds[2 * max(number - _STRINGS_BEFORE, 0) : 2 * (number + _STRINGS_AFTER + 1)]
    return any(end - start > _LENGTH for start, end in zip(near[::2], near[1::2], strict=True))


def across_strings(
    first: JsonString, after: Iterable[JsonString], before: Iterable[JsonString]
) -> list[Span]:
    """A key that is a string of its own: a call's argument, or the `value` beside a `name`."""
    if not re.search(ANCHOR.encode(), first.text):
        return []
    return [
        string.in_document(key.span(1))
        for string in chain(islice(after, _STRINGS_AFTER), islice(before, _STRINGS_BEFORE))
        if (key := re.fullmatch(rb"\s*([A-Za-z0-9+/]{40})\s*", string.text)) and looks_random(key[1])
    ]
