"""The JSON values in a text: one or many, with a line that is broken passed over."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from toolmend.cli.saved.found import Unusable, Value
from toolmend.wire.request import replace_lone_surrogates
from toolmend.wire.splice import Node, Path

_MAX_ERRORS = 20
_CONTENT = re.compile(r"\S")
_NEXT_VALUE = re.compile(r'^(?:[{\[]|"[{\[])', re.MULTILINE)
# Numbers stay as their digits, since only the shape matters here and Python refuses very long integers.
_DECODER = json.JSONDecoder(parse_int=str.encode, parse_float=str.encode)


def values(text: str) -> Iterator[Value | Unusable]:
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
            yield Value(line, text[start:position].encode(errors="surrogatepass"), parsed)


def children(value: Value, paths: list[Path]) -> Iterator[Value]:
    node = Node(replace_lone_surrogates(value.raw)[0])
    line, counted = value.line, 0
    for (key,) in paths:
        start = node.offset((key,))
        line += value.raw.count(b"\n", counted, start)
        counted = start
        yield Value(line, value.raw[start : start + len(node[key].raw)], value.parsed[key])
