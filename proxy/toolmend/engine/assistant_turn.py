"""Rebuilds an assistant turn. Thinking blocks keep their bytes and their places."""

from __future__ import annotations

import msgspec

from toolmend.engine import wording
from toolmend.engine.pieces import Draft, Piece, without
from toolmend.engine.plan import Plan
from toolmend.rules import (
    abandoned_server_call,
    call_in_user,
    call_input_type,
    call_name_length,
    duplicate_call,
    empty_text,
    invalid_server_id,
)
from toolmend.wire.blocks import THINKING, Block, Message, id_text
from toolmend.wire.server_tools import RESULT_TYPES
from toolmend.wire.splice import Node, encode
from toolmend.wire.turns import Round


def rebuild_said(current: Round, plan: Plan) -> list[Draft]:
    drafts = [_draft(message, plan) for message in current.said]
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
    pieces = [Piece.of_block(block, plan) for block in message.blocks]
    for piece, block in zip(pieces, message.blocks, strict=True):
        if block.type == "tool_use" and plan.touches(block):
            _mend_call(piece, block, plan)
        if plan.fixes(block, invalid_server_id.RULE):
            for path, named in invalid_server_id.server_ids(block):
                piece.edits[path] = encode(_valid_server_id(named))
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


def _mend_call(piece: Piece, call: Block, plan: Plan) -> None:
    if call in plan.new_ids:
        piece.set("id", plan.new_ids[call])
    too_long = plan.fixes(call, call_name_length.RULE)
    if not (too_long or plan.fixes(call, call_input_type.RULE)):
        return
    arguments = _as_object(bytes(call.input))
    if too_long:
        piece.set("name", wording.short_name(call.name))
        key = wording.ORIGINAL_NAME_KEY
        while key in Node(arguments):
            key += "_"
        arguments = Node(arguments).patch({(key,): encode(call.name)})
    piece.edits["input",] = arguments


def _as_object(raw: bytes) -> bytes:
    if raw.startswith(b"{"):
        return raw
    if raw in (b"", b"null", b"[]", b'""'):
        return b"{}"
    if raw.startswith(b'"'):
        inside = msgspec.json.decode(raw, type=str).strip().encode()
        try:
            msgspec.json.decode(inside, type=dict[str, msgspec.Raw])
        except (msgspec.DecodeError, RecursionError):
            pass
        else:
            return inside
    return b"{%s:%s}" % (encode(wording.RAW_INPUT_KEY), raw)


def _valid_server_id(named: str) -> str:
    return named if invalid_server_id.is_valid(named) else wording.server_id(named)


def _closer(call: Block, plan: Plan) -> Piece:
    if call.type == "mcp_tool_use":
        content = wording.UNKNOWN_OUTCOME
        return Piece.new(
            {"type": "mcp_tool_result", "tool_use_id": call.id, "is_error": True, "content": content}
        )
    kind = RESULT_TYPES[call.name]
    error = {"type": f"{kind}_error", "error_code": "unavailable"}
    call_id = _valid_server_id(id_text(call.id)) if plan.fixes(call, invalid_server_id.RULE) else call.id
    return Piece.new({"type": kind, "tool_use_id": call_id, "content": error})
