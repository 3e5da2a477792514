"""Values as Python prints them, alone or in the SDK's debug log. They are parsed, and never evaluated."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from toolmend.cli.saved.found import Unusable, Value

# Python's parser takes some hundred bytes for each value.
_MAX_CHARACTERS = 32 * 1024**2
# After a double quote, these words would be inside a saved request's own text.
_LOGGED = re.compile(r"""^[^"\n]*?Request options: (?=\{'method')""", re.MULTILINE)
_PRINTED = re.compile(r"^[ \t]*(?:[\w.]+[ \t]*[=:][ \t]*)?(?=[{\[])", re.MULTILINE)
_TOKEN = re.compile(
    r"""(?P<quoted>'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+")"""
    r"|(?P<object><(?:[^<>\n]++|<[^<>\n]*+>)*+>)"  # as in <function f.<locals>.g at 0x7f00>
    r"|(?P<opening>[{\[(])|(?P<closing>[}\])])|(?P<name>\b(?:True|False|None)\b)|(?P<unclosed>['\"<])",
    re.DOTALL,
)
_NOT_GIVEN = ("NOT_GIVEN", "not_given", "omit")
_NEVER_SENT = "parsed_output"  # the SDK's own addition to a text block


def is_log(text: str) -> bool:
    return "Request options: " in text and _LOGGED.search(text) is not None


def is_printed(text: str) -> bool:
    """JSON with a slip, such as a comma too many, must not pass for Python."""
    opening = _PRINTED.match(text.lstrip())
    if opening is None:
        return False
    tokens = _TOKEN.finditer(text)
    return bool(opening[0]) or any(each[0].startswith(("'", "(")) or each["name"] for each in tokens)


def values(text: str, *, logged: bool) -> Iterator[Value | Unusable]:
    position = counted = 0
    line = 1
    while found := (_LOGGED if logged else _PRINTED).search(text, position):
        start = found.end()
        line, counted = line + text.count("\n", counted, start), start
        try:
            source, position = _bracketed(text, start)
            node = _parse(source)
            data = _logged_body(node) if logged else _data(node)
        except ValueError as error:
            yield Unusable(line, f"not readable as Python data: {error}")
            # Each line of a log stands alone. Elsewhere, the rest of this value would read as many more.
            position = start if logged else len(text)
        else:
            if data is not None:
                yield Value(line, json.dumps(data).encode(), data)


def _bracketed(text: str, start: int) -> tuple[str, int]:
    """The value that opens at `start`, with `...` for each object that prints no data, and its end."""
    parts, depth, taken = [], 0, start
    for token in _TOKEN.finditer(text, start, start + _MAX_CHARACTERS):
        if token["unclosed"]:
            break
        if token["object"]:
            parts += [text[taken : token.start()], "..."]
            taken = token.end()
        depth += bool(token["opening"]) - bool(token["closing"])
        if depth == 0:
            return "".join([*parts, text[taken : token.end()]]), token.end()
    raise ValueError("it is cut short, or over 32 MB")


def _parse(source: str) -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, mode="eval").body
    except SyntaxError as error:
        raise ValueError(error.msg) from None
    except (RecursionError, MemoryError):
        raise ValueError("it is nested too deeply") from None


def _logged_body(options: ast.expr) -> object:
    """None for a request that holds no messages."""
    pairs = zip(options.keys, options.values, strict=True) if isinstance(options, ast.Dict) else ()
    body: dict[str, Any] = {}
    for key, value in pairs:
        is_body = isinstance(key, ast.Constant) and key.value in ("json_data", "extra_json")
        if is_body and isinstance(value, ast.Dict):
            body |= _data(value)
    return body if "messages" in body or "requests" in body else None


def _data(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.List(items) | ast.Tuple(items):
            return [_data(item) for item in items]
        case ast.Dict(keys, items):
            pairs = zip(keys, items, strict=True)
            return {str(_data(key)): _data(item) for key, item in pairs if not _is_left_out(item)}
        case ast.Call(ast.Name() | ast.Subscript(), [], fields) if all(field.arg for field in fields):
            # One of the SDK's blocks. It prints its unset fields as None, and does not send them.
            given = {field.arg: _data(field.value) for field in fields if field.arg != _NEVER_SENT}
            return {name: value for name, value in given.items() if value is not None}
    raise ValueError("it holds code, or an object that prints no data")


def _is_left_out(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) and node.id in _NOT_GIVEN
