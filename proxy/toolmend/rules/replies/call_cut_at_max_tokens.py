from __future__ import annotations

from collections.abc import Iterator

from toolmend.rules.base import Fault, Kind, Rule, quoted
from toolmend.rules.helpers import examples as ex
from toolmend.wire.asked import Asked
from toolmend.wire.reply import OUT_OF_ROOM, Reply


def check_reply(reply: Reply, asked: Asked) -> Iterator[Fault]:
    if reply.stop_reason not in OUT_OF_ROOM:
        return
    limit = "`max_tokens`" if reply.stop_reason == "max_tokens" else "the end of the model's context window"
    for call in reply.left_out or [part.call for part in reply.parts[-1:] if part.call]:
        if call.type == "tool_use":
            problem = (
                f"The reply reached {limit} in this call to {quoted(call.name)}, so it may lack arguments."
            )
            yield Fault(("reply", "content", call.index), problem)


RULE = Rule(
    name="call-cut-at-max-tokens",
    kind=Kind.ADVICE,
    summary="The reply ran out of tokens inside a call.",
    why="The arguments after the cut are missing, and the rest can still read as valid. An application that "
    "runs the call, or answers that a parameter is missing, gets the same cut call again.",
    cure="Raise `max_tokens`, or ask for the work in smaller calls. Never run the last call of such a reply.",
    example=ex.request(),
    example_reply={"content": [ex.call(input={})], "stop_reason": "max_tokens"},
    check_reply=check_reply,
)
