"""Rebuilds an assistant turn. Thinking blocks keep their bytes and their places."""

from __future__ import annotations

from toolmend.engine.repair import wording
from toolmend.engine.repair.draft import Draft
from toolmend.engine.repair.plan import Plan
from toolmend.rules.content import empty_text
from toolmend.rules.pairing import abandoned_server_call, call_in_user, duplicate_call, invalid_server_id
from toolmend.wire.blocks import THINKING, Block, Message, id_text
from toolmend.wire.piece import Piece, without
from toolmend.wire.server_tools import RESULT_TYPES
from toolmend.wire.turns import Round


def rebuild_assistant_turn(current: Round, plan: Plan) -> list[Draft]:
    drafts = [_draft(message, plan) for message in current.assistant_turn]
    pieces = [piece for draft in drafts for piece in draft.pieces]
    dropped = _unwanted(pieces, plan)
    for draft in drafts if dropped else ():
        draft.pieces = without(draft.pieces, dropped)
    # Nested calls are closed before the code that made them.
    closers = [
        _closer(call, plan)
        for call in reversed(current.pending)
        if plan.fixes(call, abandoned_server_call.RULE)
    ]
    if closers:
        next(draft for draft in reversed(drafts) if draft.side).pieces += closers
    # A message that held only copies of calls has nothing left to say.
    return [draft for draft in drafts if draft.pieces or not draft.source or draft.source.only_text]


def _draft(message: Message, plan: Plan) -> Draft:
    moved = message.partial and plan.fixes(message.blocks[0], call_in_user.RULE)
    pieces = [plan.piece(block) for block in message.blocks]
    return Draft("assistant" if moved else message.role, pieces, message)


def _unwanted(pieces: list[Piece], plan: Plan) -> set[Piece]:
    """Copies of calls, and the empty text that can go. The rest of the empty text becomes a space."""
    copies = {piece for piece in pieces if piece.source and plan.fixes(piece.source, duplicate_call.RULE)}
    empty = {piece for piece in pieces if piece.source and plan.fixes(piece.source, empty_text.RULE)}
    needed = max((index + 1 for index, piece in enumerate(pieces) if piece.type in THINKING), default=0)
    if needed and all(piece in empty for piece in pieces[needed:]):
        needed += 1  # thinking may not be the last block
    for piece in pieces[:needed]:
        if piece in empty:
            empty.remove(piece)
            piece.set_text(wording.BESIDE_THINKING)
            piece.set_marker(None)
    return copies | empty


def _closer(call: Block, plan: Plan) -> Piece:
    if call.type == "mcp_tool_use":
        content = wording.UNKNOWN_OUTCOME
        return Piece.new(
            {"type": "mcp_tool_result", "tool_use_id": call.id, "is_error": True, "content": content}
        )
    kind = RESULT_TYPES[call.name]
    error = {"type": f"{kind}_error", "error_code": "unavailable"}
    call_id = (
        invalid_server_id.valid_form(id_text(call.id))
        if plan.fixes(call, invalid_server_id.RULE)
        else call.id
    )
    return Piece.new({"type": kind, "tool_use_id": call_id, "content": error})
