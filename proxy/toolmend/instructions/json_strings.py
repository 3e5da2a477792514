"""Searches a tool's output so that, if it is JSON, every span lies inside one string value."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

# Stands for the quotes around a string. No span may cross one.
WALL = "\0"

_ANY = msgspec.json.Decoder(msgspec.Raw)
_OPENS_JSON = re.compile(r'\s*+[\[{"]')
_OPENS_PYTHON = re.compile(r"\[?\{'|\['")
_PYTHON_QUOTES = ("{'", "['", ": '", ", '", "':", "',", "'}", "']")
_ESCAPE = re.compile(r"\\(?:u....|.)")
_LONGEST_ESCAPE = len(r"\u0000")
_KEY_END = re.compile(r"\0\s*:")


class Found(NamedTuple):
    start: int
    end: int
    instruction: str  # the text between `start` and `end`, less any tag or label around it


# A span, then the part of it that is the instruction, as offsets.
Span = tuple[int, int, int, int]


def _is_json(text: str) -> bool:
    """One value, or several as in JSON Lines."""
    try:
        return bool(_OPENS_JSON.match(text) and _ANY.decode_lines(text))
    except (ValueError, RecursionError):
        return False


def _unescaped(text: str) -> str:
    """JSON with walls for its quotes and one character for each escape."""
    if "\\" not in text:
        return text.replace('"', WALL)
    data = text.encode("latin-1", "replace")
    # An escaped NUL would pass for a quote.
    for escape, plain in ((rb"\\", rb"\x5c"), (rb"\"", rb"\x22"), (rb"\/", b"/"), (rb"\u0000", b"?")):
        data = data.replace(escape, plain)
    return data.replace(b'"', WALL.encode()).decode("unicode_escape")


def _as_written(text: str, offsets: list[int]) -> Iterator[int]:
    """Where these rising offsets into the unescaped text fall in the text itself."""
    escapes = _ESCAPE.finditer(text)
    escape, extra = next(escapes, None), 0
    for offset in offsets:
        while escape and escape.start() < offset + extra:
            extra += len(escape[0]) - 1
            escape = next(escapes, None)
        yield offset + extra


def _in_values(view: str, spans: list[Span]) -> Iterator[Span]:
    walls = position = 0
    closing = -1
    for span in spans:
        start, end = span[:2]
        walls += view.count(WALL, position, start)
        position = start
        closing = closing if closing >= start else view.find(WALL, start)
        if walls % 2 and closing >= end and not _KEY_END.match(view, closing):
            yield span


def _ends(text: str, length: int) -> str:
    head, tail = text[:length], text[-length:]
    # Neither may be cut inside an escape.
    while (last := head.rfind("\\", -_LONGEST_ESCAPE)) >= 0:
        head = head[:last]
    return head + "\n" + tail.lstrip("\\")


def search_output(text: str, search: Callable[[str], list[Span]], ends: int | None = None) -> list[Found]:
    """What `search` finds, in order. In JSON it sees the strings as their reader would.

    With `ends`, long JSON is read whole only if that many characters at either end hold something.
    """
    if _is_json(text):
        if ends and len(text) > 2 * ends and not search(_unescaped(_ends(text, ends))):
            return []
        view = _unescaped(text)
        spans = _in_values(view, search(view))
        offsets = [offset for start, end, first, last in spans for offset in (start, first, last, end)]
        written = _as_written(text, offsets)
        return [
            Found(start, end, msgspec.json.decode(f'"{text[first:last]}"', type=str))
            for start, first, last, end in zip(written, written, written, written, strict=True)
        ]
    view = text
    if _OPENS_PYTHON.match(text) and text.endswith(("}", "]")):  # `str()` of a dict or a list
        for quote in _PYTHON_QUOTES:
            view = view.replace(quote, quote.replace("'", WALL))
    return [
        Found(start, end, text[first:last])
        for start, end, first, last in search(view)
        if WALL not in view[start:end]
    ]
