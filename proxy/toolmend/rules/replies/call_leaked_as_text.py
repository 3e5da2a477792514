from __future__ import annotations

import re
from collections.abc import Iterator

from toolmend.rules.base import Fault, Kind, Rule, quoted
from toolmend.rules.helpers import examples as ex
from toolmend.wire.aliases import TOOL_NAMES
from toolmend.wire.asked import Asked
from toolmend.wire.reply import Reply
from toolmend.wire.tools import Tools

# The model's own markup for a call, with or without a namespace.
_CALL = re.compile(r'<(?:\w+:)?invoke name="([^"<>]{1,200})">\s*+<(?:(?:\w+:)?parameter\b|/(?:\w+:)?invoke>)')
_FENCE = "```"


def _outside_fences(text: str) -> list[str]:
    """A fence quotes markup. They are paired from the end, since a streamed text's start is not kept."""
    return text.split(_FENCE)[::-2]


def _problem(written: str, tools: Tools | None) -> str | None:
    if tools is None:
        return "This text holds a call in the model's own markup. No tool runs for it."
    name = TOOL_NAMES.read_back(written)
    if name not in tools.by_name:
        return None
    return f"This text holds a call to {quoted(name)} in the model's own markup. No tool runs for it."


def check_reply(reply: Reply, asked: Asked) -> Iterator[Fault]:
    for part in reply.parts:
        if part.type == "text" and b"invoke name=" in part.value:
            names = (name for text in _outside_fences(part.value.decode()) for name in _CALL.findall(text))
            if problem := next(filter(None, (_problem(name, asked.tools) for name in names)), None):
                yield Fault(("reply", "content", part.index), problem)


RULE = Rule(
    name="call-leaked-as-text",
    kind=Kind.ADVICE,
    summary="The reply writes a call out as text.",
    why="Claude got the opening of a call wrong, so the API passed the rest on as text. The turn can end as "
    "if the work were done, and a copy in the history is imitated. toolmend never makes a call from text.",
    cure="Keep that turn out of the history and ask again. Take any such markup out of your prompts.",
    example=ex.request(),
    example_reply={
        "content": [
            ex.text('<invoke name="get_weather">\n<parameter name="city">Lisbon</parameter>\n</invoke>')
        ],
        "stop_reason": "end_turn",
    },
    check_reply=check_reply,
)
