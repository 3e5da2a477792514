"""The outline of a repair: the blocks of the turns concerned, before and after, without their content."""

from __future__ import annotations

import msgspec

from toolmend.engine.review import RequestReview
from toolmend.wire.blocks import Block, id_text
from toolmend.wire.request import Request

_MAX_TURNS = 2
_MAX_MESSAGES = 12
_MAX_BLOCKS = 16
_MAX_LABEL = 64


class BlockShape(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    type: str
    name: str = ""
    id: str = ""
    size: int = 0
    error: bool = False
    cached: bool = False


class MessageShape(msgspec.Struct, omit_defaults=True, gc=False):
    index: int
    role: str
    blocks: list[BlockShape]
    more: int = 0  # blocks left out


class Repair(msgspec.Struct, omit_defaults=True, gc=False):
    before: list[MessageShape] = []
    after: list[MessageShape] = []  # empty if the request was not changed
    tools_removed: list[str] = []


def _block(block: Block) -> BlockShape:
    name = (block.call or block).name
    return BlockShape(
        block.type[:_MAX_LABEL],
        name[:_MAX_LABEL] if isinstance(name, str) else "",
        id_text(block.id or block.tool_use_id)[:_MAX_LABEL],
        len(block.text) if isinstance(block.text, str) else len(block.content) or len(block.input),
        block.failed,
        block.cache_control is not None,
    )


def _messages(request: Request, turns: set[int]) -> list[MessageShape]:
    rounds = [each for each in request.history.rounds if each.number in turns]
    indexes = sorted(
        {message.index for each in rounds for message in (*each.assistant_turn, *each.user_turn)}
    )
    return [
        MessageShape(
            index,
            (message := request.fields.messages[index]).role[:_MAX_LABEL],
            [_block(block) for block in message.blocks[:_MAX_BLOCKS]],
            max(0, len(message.blocks) - _MAX_BLOCKS),
        )
        for index in indexes[-_MAX_MESSAGES:]
    ]


def outline(review: RequestReview) -> Repair | None:
    """The latest turns that were repaired or refused."""
    request, forwarded = review.request, review.forwarded
    places = (each.place for each in review.findings if each.action != "observe")
    indexes = {place[1] for place in places if place[:1] == ("messages",) and len(place) > 1}
    repair = Repair()
    if indexes:
        rounds = request.history.rounds
        touched = [
            each.number
            for each in rounds
            if any(message.index in indexes for message in (*each.assistant_turn, *each.user_turn))
        ]
        turns = set(touched[-_MAX_TURNS:])
        if len(forwarded.history.rounds) != len(rounds):  # turns were joined or parted
            turns |= {number + step for number in turns for step in (-1, 1)}
        repair.before = _messages(request, turns)
        repair.after = _messages(forwarded, turns) if review.changed else []
    if forwarded.tools is not request.tools:
        removed = [name[:_MAX_LABEL] for name in request.tools.by_name if name not in forwarded.tools.by_name]
        repair.tools_removed = removed[:_MAX_BLOCKS]
    return repair if repair.before or repair.tools_removed else None
