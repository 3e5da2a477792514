"""Finds the requests in a saved file: one JSON value or many, whole requests or only their messages."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolmend.engine.body import BodyKind
from toolmend.wire.request import replace_lone_surrogates
from toolmend.wire.splice import Node, Path

_MAX_ERRORS = 20
# A batch item, and the usual names in traffic logs.
_WRAPPERS = ("params", "body", "request")
_CONTENT = re.compile(r"\S")
_NEXT_VALUE = re.compile(r"^[{\[]", re.MULTILINE)
# Numbers stay text, since only the shape matters here and Python refuses very long integers.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)


class Saved(NamedTuple):
    line: int
    body: bytes
    kind: BodyKind = "messages"
    bare: bool = False  # the file held only the `messages` list


class Unusable(NamedTuple):
    line: int
    cause: str


class _Value(NamedTuple):
    line: int
    raw: bytes
    parsed: Any


def read_saved(data: bytes) -> Iterator[Saved | Unusable]:
    try:
        text = data.decode(json.detect_encoding(data), "surrogatepass")
    except UnicodeDecodeError as error:
        yield Unusable(data.count(b"\n", 0, error.start) + 1, "this is not UTF-8; save the file as UTF-8")
        return
    if not text.strip():
        yield Unusable(1, "the file is empty")
    loose: list[_Value] = []  # a transcript with one message on each line
    for value in _values(text):
        if isinstance(value, Unusable):
            yield value
        elif _is_message(value.parsed):
            loose.append(value)
        else:
            yield from _requests(value)
    if loose:
        yield Saved(loose[0].line, b'{"messages":[%s]}' % b",\n".join(each.raw for each in loose), bare=True)


def _values(text: str) -> Iterator[_Value | Unusable]:
    position = counted = errors = 0
    line = 1
    while (found := _CONTENT.search(text, position)) and errors < _MAX_ERRORS:
        start = found.start()
        line += text.count("\n", counted, start)
        counted = start
        try:
            parsed, position = _DECODER.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            errors += 1
            following = _NEXT_VALUE.search(text, start + 1)
            position = following.start() if following else len(text)
            if isinstance(error, RecursionError):
                yield Unusable(line, "the JSON is nested too deeply")
            elif error.pos >= position:
                last_line = line + text.count("\n", start, start + len(text[start:position].rstrip()))
                yield Unusable(last_line, "not valid JSON: it ends before all its brackets are closed")
            else:
                yield Unusable(
                    error.lineno, f"not valid JSON: {error.msg.removesuffix(' at')} (column {error.colno})"
                )
        else:
            yield _Value(line, text[start:position].encode(errors="surrogatepass"), parsed)


def _is_message(parsed: object) -> bool:
    return isinstance(parsed, dict) and "role" in parsed and "messages" not in parsed


def _children(value: _Value, paths: list[Path]) -> Iterator[_Value]:
    node = Node(replace_lone_surrogates(value.raw)[0])
    line, counted = value.line, 0
    for (key,) in paths:
        start = node.offset((key,))
        line += value.raw.count(b"\n", counted, start)
        counted = start
        yield _Value(line, value.raw[start : start + len(node[key].raw)], value.parsed[key])


def _requests(value: _Value) -> Iterator[Saved | Unusable]:
    line, raw, parsed = value
    inside: list[Path] = []
    if isinstance(parsed, dict):
        if "messages" in parsed or "requests" in parsed:
            yield Saved(line, raw, "messages" if "messages" in parsed else "batch")
            return
        inside += [(key,) for key in _WRAPPERS if isinstance(parsed.get(key), dict)][:1]
    elif isinstance(parsed, list) and parsed:
        if any(map(_is_message, parsed)):
            yield Saved(line, b'{"messages":%s}' % raw, bare=True)
            return
        inside = [(index,) for index in range(len(parsed))] if isinstance(parsed[0], dict) else []
    if not inside:
        keys = parsed if isinstance(parsed, dict) else ()
        miscased = next((key for key in keys if key.lower() in ("messages", "requests", "role")), None)
        hint = f" (`{miscased}` must be in lower case)" if miscased else ""
        yield Unusable(line, f"this is not a request with `messages`, a list of messages or a batch{hint}")
        return
    try:
        for child in _children(value, inside):
            yield from _requests(child)
    except (ValueError, RecursionError) as error:
        yield Unusable(line, f"not valid JSON: {error}")
