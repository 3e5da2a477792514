from __future__ import annotations

from collections.abc import Iterator

from toolmend.rules.base import Context, Fault, Kind, Reads, Rule
from toolmend.rules.helpers import examples as ex


def check(context: Context) -> Iterator[Fault]:
    request = context.request
    messages, rounds = request.fields.messages, request.history.rounds
    for block in request.history.thinking:
        message = messages[block.message]
        if message.role in ("user", "system"):
            yield Fault.at(block, f"This thinking block is in a {message.role} message.")
        elif block.type == "thinking" and message.blocks[-1] is block:
            # The API joins neighbouring assistant messages, and a resumed turn may stop anywhere.
            current = rounds[block.round]
            resumed = request.may_end_on_call and not current.user_turn
            ending = next((said.blocks[-1] for said in reversed(current.assistant_turn) if said.blocks), None)
            if ending is block and not resumed:
                yield Fault.at(block, "This thinking block is the last of its assistant turn.")


RULE = Rule(
    name="thinking-position",
    kind=Kind.ADVICE,
    reads=Reads.ROUND,
    summary="A thinking block is in a user message, or ends an assistant turn.",
    why="A reply was cut off while the model was thinking, what followed was filtered out, or the reply was "
    "stored under the wrong role.",
    cure="Resend each reply whole as an assistant message, and drop one that holds nothing but thinking.",
    api_errors=(
        "thinking blocks may only be in `assistant` messages",
        "The final block in an assistant message cannot be `thinking`",
    ),
    example=ex.request(
        ex.assistant({"type": "thinking", "thinking": "I need the weather.", "signature": "EqQBCgIYAhIM"}),
        ex.user("Go on."),
    ),
    check=check,
)
