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
    plain = text.replace("\\\\", r"\x5c").replace('\\"', r"\x22").replace("\\/", "/").replace('"', WALL)
    return plain.encode("latin-1", "replace").decode("unicode_escape")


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


def search_output(text: str, search: Callable[[str], list[Span]]) -> list[Found]:
    """What `search` finds, in order. In JSON it sees the strings as their reader would."""
    if _is_json(text):
        # An escaped NUL would pass for a quote.
        view = _unescaped(text.replace("\\u0000", "\\u0001"))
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
