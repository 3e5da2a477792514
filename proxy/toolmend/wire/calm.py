"""Where a history can be cut so that no repair crosses the cut: between two calm rounds."""

from __future__ import annotations

from toolmend.wire.blocks import Standing
from toolmend.wire.turns import Round

_IN_ITS_ROUND = (Standing.DUE, Standing.REPEAT)


def is_calm(current: Round) -> bool:
    """Whether the round stands by itself: a turn that says something, and an answer to just that turn."""
    if current.gap:
        return True  # it is calm at both ends
    answer = current.user_turn
    if not (answer and answer[0].side == "user" and all(message.blocks for message in answer)):
        return False
    said = current.assistant_blocks
    # A server result may belong with the round before.
    if current.pending or current.inherits_pending or any(block.tool_use_id is not None for block in said):
        return False
    return (
        {result.call for result in current.results} == set(current.calls)
        and all(result.standing in _IN_ITS_ROUND for result in current.results)
        and any(block.type == "tool_use" or _says_something(block.type, block.text) for block in said)
    )


def _says_something(kind: str, text: object) -> bool:
    return kind == "text" and isinstance(text, str) and bool(text) and not text.isspace()


def tied_to(rounds: list[Round], number: int, reach: int) -> set[int]:
    """The round, and those within reach that no cut parts from it."""
    tied = {number}
    for step in (-1, 1):
        for near in range(number + step, number + step * (reach + 1), step):
            if not 0 <= near < len(rounds) or (is_calm(rounds[near]) and is_calm(rounds[near - step])):
                break
            tied.add(near)
    return tied
