"""System messages in the middle of a conversation."""

from __future__ import annotations

from collections.abc import Iterator

from toolmend.testing.request import Json, Request, Turn, as_blocks

_TOOL_CHANGES = ("tool_addition", "tool_removal")


def problems(request: Request) -> Iterator[str]:
    for index, message in enumerate(request.body["messages"]):
        if message["role"] == "system":
            yield from _message(f"messages.{index}", message)
    turns = request.turns
    for position, turn in enumerate(turns):
        if turn.role != "system":
            continue
        path = f"messages.{turn.index}"
        if request.model and request.model[1] < (4, 8):
            yield "role 'system' is not supported on this model"
        if position:
            yield from _after(turns[position - 1], turn)
        elif not request.continues_thread:
            yield f"{path}: use the top-level 'system' parameter for the initial system prompt"
        if position + 1 < len(turns) and turns[position + 1].role != "assistant":
            yield f"{path}: role 'system' must precede an 'assistant' message or end the array"


def _message(path: str, message: Json) -> Iterator[str]:
    blocks = as_blocks(message.get("content"))
    if not blocks and not message.get("output_config"):
        yield f"{path}: system content must contain at least one block"
    if any(block["type"] not in ("text", *_TOOL_CHANGES) for block in blocks):
        yield f"{path}: role 'system' supports text, tool_addition, and tool_removal blocks only"
    is_passing = message.get("clear_at") == "next_user_message"
    if is_passing and any(block["type"] != "text" or block.get("cache_control") for block in blocks):
        yield f"{path}: a system message with `clear_at` takes text only, without cache_control"


def _after(previous: Turn, turn: Turn) -> Iterator[str]:
    if previous.role == "user":
        return
    if not previous.blocks or not previous.blocks[-1].type.endswith("_tool_result"):
        yield (
            f"messages.{turn.index}: role 'system' must follow a 'user' message or an 'assistant' message "
            "ending in a server tool result"
        )
    if turn.of_type(*_TOOL_CHANGES):
        yield f"messages.{turn.index}: tool_addition and tool_removal cannot directly follow a paused turn"
