"""From a file's bytes to the requests in it, whatever its form."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import islice

from toolmend.cli.saved import json_text, python_text
from toolmend.cli.saved.found import Found, Saved, Unusable, Value
from toolmend.cli.saved.transcript import Transcript
from toolmend.wire.splice import Path

# A batch item, and the usual names in traffic logs.
_WRAPPERS = ("params", "body", "request")
_MAX_UNUSABLE = 20
_NO_REQUEST = "this is not a request with `messages`, a list of messages or a batch"
_HOW_TO_GET_ONE = (
    "To get a file that can be checked, save the request as JSON or print it, run the Python SDK with "
    "ANTHROPIC_LOG=debug and keep its log, or take a transcript from ~/.claude/projects."
)


def read_saved(data: bytes) -> Iterator[Found]:
    """A file with no request in it gets one message, however many lines it has."""
    try:
        text = data.decode(json.detect_encoding(data), "surrogatepass")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        yield Unusable(line, f"this is not UTF-8; save the file as UTF-8. {_HOW_TO_GET_ONE}")
        return
    found = _in_text(text)
    unusable: list[Unusable] = []
    for each in found:
        if isinstance(each, Saved):
            yield from unusable
            yield each
            yield from found
            return
        if len(unusable) < _MAX_UNUSABLE:
            unusable.append(each)
    if not text.strip():
        line, cause = 1, "the file is empty"
    elif unusable and text.lstrip().startswith(("{", "[")):
        line, cause = unusable[0]
    else:
        line, cause = 0, "there is no request in this file"
    yield Unusable(line, f"{cause}. {_HOW_TO_GET_ONE}")


def _values(text: str) -> Iterator[Value | Unusable]:
    if body := python_text.in_quotes(text):
        return iter([Value(1, json.dumps(body).encode(), body)])
    if python_text.is_log(text):
        return python_text.logged(text)
    if python_text.is_amid_text(text):
        return python_text.amid_text(text)
    if not _has_json_lines(text) and python_text.is_printed(text):
        return python_text.printed(text)
    return json_text.values(text)


def _has_json_lines(text: str) -> bool:
    return any(isinstance(value, Value) for value in islice(json_text.values(text), _MAX_UNUSABLE))


def _in_text(text: str) -> Iterator[Found]:
    loose: list[Value] = []  # a history with one message on each line
    transcript = Transcript()
    for value in _values(text):
        if isinstance(value, Unusable):
            yield value
        elif Transcript.has(value):
            transcript.add(value)
        elif _is_message(value.parsed):
            loose.append(value)
        elif not transcript.entries:
            yield from _requests(value)
    if loose:
        yield Saved(loose[0].line, b'{"messages":[%s]}' % b",\n".join(each.raw for each in loose), bare=True)
    if request := transcript.request():
        yield request


def _is_message(parsed: object) -> bool:
    return isinstance(parsed, dict) and "role" in parsed and "messages" not in parsed


def _in_string(value: Value) -> Iterator[Found]:
    """A body that was stored as text."""
    saved = [each for each in _in_text(value.parsed) if isinstance(each, Saved)]
    for each in saved:
        yield each._replace(line=value.line, message_lines=(value.line,))
    if not saved:
        yield Unusable(value.line, _NO_REQUEST)


def _requests(value: Value) -> Iterator[Found]:
    line, raw, parsed = value
    inside: list[Path] = []
    if isinstance(parsed, str):
        yield from _in_string(value)
        return
    if isinstance(parsed, dict):
        if "messages" in parsed or "requests" in parsed:
            yield Saved(line, raw, "messages" if "messages" in parsed else "batch")
            return
        inside += [(key,) for key in _WRAPPERS if isinstance(parsed.get(key), dict | str)][:1]
    elif isinstance(parsed, list) and parsed:
        if any(map(_is_message, parsed)):
            yield Saved(line, b'{"messages":%s}' % raw, bare=True)
            return
        inside = [(index,) for index in range(len(parsed))] if isinstance(parsed[0], dict | str) else []
    if not inside:
        keys = parsed if isinstance(parsed, dict) else ()
        miscased = next((key for key in keys if key.lower() in ("messages", "requests", "role")), None)
        hint = f" (`{miscased}` must be in lower case)" if miscased else ""
        yield Unusable(line, _NO_REQUEST + hint)
        return
    try:
        for child in json_text.children(value, inside):
            yield from _requests(child)
    except (ValueError, RecursionError) as error:
        yield Unusable(line, f"not valid JSON: {error}")
