from __future__ import annotations

import re
from collections.abc import Container, Iterator

from toolmend.rules.base import Fault, Kind, Rule, quoted
from toolmend.rules.helpers import examples as ex
from toolmend.rules.helpers.schemas import mapping
from toolmend.wire.asked import Asked
from toolmend.wire.reply import Reply
from toolmend.wire.reply_events import OBJECT, decode

_TAG = re.compile(r'<(/?)(?:\w{1,16}:)?([\w.-]{1,64})(?: name="([^"<>]{1,64})")?(?: [^<>]*+)?>')
_AFTER_THE_CALL = re.compile(r"\s*+(?:</(?:\w+:)?function_calls>\s*+)?")


def _swallowed(key: str, value: str, missing: Container[str]) -> bool:
    """Whether the value runs on past its own end. A document that opens its own tags does not."""
    closed = False  # the last tag ended this parameter
    for tag in _TAG.finditer(value):
        closing, element, name = tag.groups()
        if closing:
            if element == "invoke" and _AFTER_THE_CALL.fullmatch(value, tag.end()):
                return True
        elif element == "parameter":
            return name is not None and (closed or name in missing)
        elif element in ("invoke", key):
            return False
        elif closed and element in missing:
            return True
        closed = bool(closing) and element in (key, "parameter")
    return False


def check_reply(reply: Reply, asked: Asked) -> Iterator[Fault]:
    for call in reply.calls:
        if call.type != "tool_use" or not (
            b"invoke>" in call.input or b"parameter" in call.input or b"</" in call.input
        ):
            continue
        arguments = decode(OBJECT, call.input) or {}
        tool = asked.tools.by_name.get(call.name) if asked.tools else None
        declared = mapping(mapping(tool.definition.get("input_schema")).get("properties")) if tool else {}
        missing = declared.keys() - arguments.keys()
        for key, value in arguments.items():
            if isinstance(value, str) and _swallowed(key, value, missing):
                where = quoted(key) if key in declared else "an argument"
                problem = (
                    f"In the call to {quoted(call.name)}, {where} runs on into the markup that follows it."
                )
                yield Fault(("reply", "content", call.index), problem)
                break


RULE = Rule(
    name="markup-in-argument",
    kind=Kind.ADVICE,
    summary="An argument in the reply has swallowed the markup that should have ended it.",
    why="Claude closed a parameter with the wrong tag, so the string holds that tag and perhaps the next "
    "parameters. The call can still fit its schema, and then runs with wrong data.",
    cure="Set `strict: true` on the tool, and put its long text parameter last. Answer such a call with an "
    "error instead of running it.",
    example=ex.request(),
    example_reply={"content": [ex.call(city="Lisbon</city>\n</invoke>")], "stop_reason": "tool_use"},
    check_reply=check_reply,
)
