"""Rebuilds what answers an assistant turn: results, then other content, then system messages."""

from __future__ import annotations

from toolmend.engine.repair import results, server_results, wording
from toolmend.engine.repair.draft import Draft
from toolmend.engine.repair.fold import fold_into_results
from toolmend.engine.repair.plan import Plan
from toolmend.engine.repair.relocate import by_destination
from toolmend.engine.repair.results import Result
from toolmend.rules.content import empty_text
from toolmend.rules.pairing import (
    duplicate_result,
    missing_result,
    orphan_result,
    result_for_server_call,
    result_in_assistant,
    result_not_first,
    results_split,
    system_message_position,
    system_message_unsupported,
    text_while_pending,
)
from toolmend.wire.blocks import Block, Message, Standing
from toolmend.wire.piece import Piece, without
from toolmend.wire.turns import Round


def rebuild_user_turn(current: Round, plan: Plan) -> list[Draft]:
    drafts = [_draft(message, plan) for message in current.user_turn]
    drafts = _gather_results(drafts, current, plan)
    _add_owed_results(drafts, current, plan)
    _add_what_left_the_results(drafts, current, plan)
    if current.results_only and not plan.leaves_in(current.number, text_while_pending.RULE):
        fold_into_results(drafts, current, plan)
    drafts = _drop_emptied(drafts, current, plan)
    if plan.leaves_in(current.number, system_message_position.RULE):
        return drafts
    return _settle_system_messages(drafts, current, plan)


def _draft(message: Message, plan: Plan) -> Draft:
    moved = message.partial and plan.fixes(message.blocks[0], result_in_assistant.RULE)
    pieces = [piece for block in message.blocks for piece in _pieces(block, message, plan)]
    empty = {piece for piece in pieces if plan.drops(piece)}
    draft = Draft("user" if moved else message.role, without(pieces, empty), message)
    if plan.fixes(message, system_message_unsupported.RULE):
        _turn_into_user_text(draft)
    return draft


def _pieces(block: Block, message: Message, plan: Plan) -> list[Piece]:
    if block.type != "tool_result" or message.side != "user":
        piece = plan.piece(block)
        return [piece, *piece.followers]
    if plan.fixes(block, duplicate_result.RULE):
        return []  # merged into the result that it repeats
    if plan.fixes(block, orphan_result.RULE) or plan.fixes(block, result_for_server_call.RULE):
        return [] if block.standing is Standing.EARLY else results.as_output(block, plan)
    return [results.rebuilt(block, plan)]


def _turn_into_user_text(draft: Draft) -> None:
    draft.role = "user"
    for piece in draft.pieces[:1]:
        piece.set_text(wording.SYSTEM_LABEL + (piece.text or ""))


def _last_result(drafts: list[Draft], *, due: bool) -> tuple[int, int] | None:
    """The message and block at which the last result, or the last that was due, stands."""
    for index in reversed(range(len(drafts))):
        pieces = drafts[index].pieces
        for position in reversed(range(len(pieces))):
            piece = pieces[position]
            if isinstance(piece, Result) and (piece.due or not due):
                return index, position
    return None


def _gather_results(drafts: list[Draft], current: Round, plan: Plan) -> list[Draft]:
    last = _last_result(drafts, due=True)
    if last is None:
        return drafts
    region, after = drafts[: last[0] + 1], drafts[last[0] + 1 :]
    ahead = [piece for draft in region[:-1] if draft.side for piece in draft.pieces] + region[-1].pieces[
        : last[1]
    ]
    reorder = not all(isinstance(piece, Result) for piece in ahead)
    if reorder and plan.leaves_in(current.number, result_not_first.RULE):
        reorder = False
    if not (reorder or plan.fixes_in(current.number, results_split.RULE)):
        return drafts
    users = [draft for draft in region if draft.side == "user"]
    if not users:
        return drafts
    pieces = [piece for draft in users for piece in draft.pieces]
    if reorder:
        pieces.sort(key=lambda piece: not isinstance(piece, Result))
    joined = Draft("user", pieces, users[0].source)
    return [joined, *(draft for draft in region if draft.side != "user"), *after]


def _add_owed_results(drafts: list[Draft], current: Round, plan: Plan) -> None:
    early = plan.request.pairing.early.get(current.number, ())
    owed: list[Piece] = [
        results.rebuilt(result, plan) for result in early if plan.fixes(result, orphan_result.RULE)
    ]
    owed += [results.invented(call, plan) for call in current.calls if plan.fixes(call, missing_result.RULE)]
    _add_after_results(drafts, owed, due=True)


def _add_after_results(drafts: list[Draft], pieces: list[Piece], *, due: bool) -> None:
    if not pieces:
        return
    last = _last_result(drafts, due=due)
    if last is None and not (drafts and drafts[0].side == "user"):
        drafts.insert(0, Draft("user", []))
    index, position = last or (0, -1)
    drafts[index].pieces[position + 1 : position + 1] = pieces


def _add_what_left_the_results(drafts: list[Draft], current: Round, plan: Plan) -> None:
    rebuilt = [piece for draft in drafts for piece in draft.pieces if isinstance(piece, Result)]
    to_user, to_system = by_destination(
        [each for result in rebuilt for each in result.instructions], plan.request
    )
    overflow = [piece for result in rebuilt for piece in result.overflow]
    _add_after_results(
        drafts, [*server_results.orphaned_output(current, plan), *overflow, *to_user], due=False
    )
    if to_system:
        drafts.append(Draft("system", to_system))


def _drop_emptied(drafts: list[Draft], current: Round, plan: Plan) -> list[Draft]:
    def stays(draft: Draft) -> bool:
        source = draft.source
        if draft.pieces or source is None or not draft.side:
            return True
        if draft.role == "system" and source.output_config:
            return True
        return not source.blocks and not plan.fixes(source, empty_text.RULE)

    kept = [draft for draft in drafts if stays(draft)]
    if any(draft.side == "user" for draft in kept):
        return kept
    # Without its user turn, the history would end on the assistant's, or join two of them.
    for draft in drafts:
        if (
            draft.side == "user"
            and draft.source
            and all(block.blank or block in plan.removed for block in draft.source.blocks)
        ):
            return [Draft("user", [Piece.of_text(wording.EMPTY_MESSAGE)], draft.source), *kept]
    return kept


def _settle_system_messages(drafts: list[Draft], current: Round, plan: Plan) -> list[Draft]:
    systems = [draft for draft in drafts if draft.side == "system" and draft.pieces]
    if not systems:
        return drafts
    last_user = max((index for index, draft in enumerate(drafts) if draft.side == "user"), default=None)
    if last_user is not None:
        moving = set(systems)
        return sorted(drafts[: last_user + 1], key=lambda draft: draft in moving) + drafts[last_user + 1 :]
    follows_stored_turn = plan.request.continues_thread and not current.number
    if not (current.ends_in_server_result or follows_stored_turn or current.calls):
        for draft in systems:
            if all(piece.type == "text" for piece in draft.pieces):
                _turn_into_user_text(draft)
    return drafts
