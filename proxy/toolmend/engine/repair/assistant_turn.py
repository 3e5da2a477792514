"""Rebuilds an assistant turn. Signed thinking keeps its bytes and its place."""

from __future__ import annotations

from toolmend.engine.repair import server_results, wording
from toolmend.engine.repair.draft import Draft
from toolmend.engine.repair.plan import Plan
from toolmend.rules.content import stray_key
from toolmend.rules.media import foreign_reasoning
from toolmend.rules.pairing import abandoned_server_call, call_in_user, duplicate_call, orphan_server_result
from toolmend.rules.thinking import thinking_last
from toolmend.wire.blocks import SERVER_CALLS, THINKING, Block, Message
from toolmend.wire.piece import Piece, without
from toolmend.wire.turns import Round


def rebuild_assistant_turn(current: Round, plan: Plan, *, answered: bool) -> list[Draft]:
    """`answered` says whether anything will follow the turn."""
    drafts = [_draft(message, plan) for message in current.assistant_turn]
    dropped = _unwanted([piece for draft in drafts for piece in draft.pieces], plan)
    stripped = {draft for draft in drafts if any(piece.removed for piece in draft.pieces)}
    for draft in drafts if dropped else ():
        draft.pieces = without(draft.pieces, dropped)
    _close_server_calls(drafts, current, plan)
    if answered:
        _give_an_ending(drafts, bool(stripped), plan.leaves_in(current.number, thinking_last.RULE))
    # A message that held only copies of calls, or what the API cannot take, has nothing left to say.
    return [
        draft
        for draft in drafts
        if draft.pieces or not draft.source or (draft.source.only_text and draft not in stripped)
    ]


def _draft(message: Message, plan: Plan) -> Draft:
    moved = message.partial and plan.fixes(message.blocks[0], call_in_user.RULE)
    pieces = [piece for block in message.blocks for piece in _pieces(block, plan)]
    stray_keys = foreign_reasoning.KEYS if plan.fixes(message, foreign_reasoning.RULE) else ()
    return Draft("assistant" if moved else message.role, pieces, message, stray_keys)


def _pieces(block: Block, plan: Plan) -> list[Piece]:
    piece = plan.piece(block)
    if plan.fixes(block, orphan_server_result.RULE):
        return server_results.in_place_of_orphan(piece)
    if plan.fixes(block, stray_key.RULE) and (words := stray_key.words_on_call(block)):
        return [Piece.of_text(words), piece]
    return [piece]


def _unwanted(pieces: list[Piece], plan: Plan) -> set[Piece]:
    """Copies of calls, removed blocks and the empty text that can go. Other empty text becomes a space."""
    copies = {piece for piece in pieces if piece.source and plan.fixes(piece.source, duplicate_call.RULE)}
    removed = {piece for piece in pieces if piece.removed and piece.type != "text"}
    pieces = [piece for piece in pieces if piece not in removed]
    empty = {piece for piece in pieces if plan.drops(piece)}
    needed = max((index + 1 for index, piece in enumerate(pieces) if piece.type in THINKING), default=0)
    if needed and all(piece in empty for piece in pieces[needed:]):
        needed += 1  # thinking may not be the last block
    for piece in pieces[:needed]:
        if piece in empty:
            empty.remove(piece)
            piece.set_marker(None)
            if piece.removed:
                piece.become({"type": "text", "text": wording.BESIDE_THINKING})
            piece.set_text(wording.BESIDE_THINKING)
    return copies | removed | empty


def _close_server_calls(drafts: list[Draft], current: Round, plan: Plan) -> None:
    # Nested calls are closed before the code that made them.
    closers = [
        server_results.closer(call, plan)
        for call in reversed(current.pending)
        if plan.fixes(call, abandoned_server_call.RULE)
    ]
    if current.passed_over and plan.fixes(current.assistant_turn[0], abandoned_server_call.RULE):
        closers += [server_results.closer(call, plan) for call in reversed(current.passed_over)]
    if not closers:
        return
    pieces = next(draft for draft in reversed(drafts) if draft.side).pieces
    place = len(pieces)
    # The client's calls stay last, next to their results, as far as that shifts no thinking.
    for position in reversed(range(len(pieces))):
        if pieces[position].type in THINKING | SERVER_CALLS:
            break
        if pieces[position].type == "tool_use":
            place = position
    pieces[place:place] = closers


def _give_an_ending(drafts: list[Draft], stripped: bool, may_end_on_thinking: bool) -> None:
    said = [draft for draft in drafts if draft.side]
    last = next((draft for draft in reversed(said) if draft.pieces), None)
    if last is None and stripped and said:
        said[-1].pieces.append(Piece.of_text(wording.REPLY_ENDED))
    elif last and last.pieces[-1].type == "thinking" and not may_end_on_thinking:
        last.pieces.append(Piece.of_text(wording.REPLY_ENDED))
