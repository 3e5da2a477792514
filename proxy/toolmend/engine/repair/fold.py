"""Makes a turn hold results only, as the API demands while a server call is pending.

Where no result can carry the rest, that call is closed instead.
"""

from __future__ import annotations

from toolmend.engine.repair import wording
from toolmend.engine.repair.draft import Draft
from toolmend.engine.repair.output import Output
from toolmend.engine.repair.plan import NoFaithfulRepair, Plan
from toolmend.engine.repair.results import Result, read_parts
from toolmend.rules.base import Fault
from toolmend.rules.pairing import abandoned_server_call, text_while_pending
from toolmend.wire.piece import Piece
from toolmend.wire.turns import Round

_FOLDABLE = ("text", "image", "document")


def fold_into_results(drafts: list[Draft], current: Round, plan: Plan) -> None:
    users = [draft for draft in drafts if draft.side == "user"]
    extras = [piece for draft in users for piece in draft.pieces if not isinstance(piece, Result)]
    if not extras:
        return
    added = _labelled(extras)
    kinds = {piece.type: piece for piece in added}.values()
    hosts = [piece for draft in users for piece in draft.pieces if isinstance(piece, Result)]
    for host in () if current.programmatic else reversed(hosts):
        parts = host.parts if host.parts is not None or not host.source else read_parts(host.source, plan)
        fits = all(piece.type in _FOLDABLE and host.accepts(piece) for piece in kinds)
        if parts is None or (host.state_alone and any(part.type == "browser_state" for part in parts)):
            continue
        if fits and all(part.type in (*_FOLDABLE, "browser_state") for part in parts):
            for piece in extras:
                host.take_marker(piece)
            host.write([*parts, *added])
            for draft in users:
                draft.pieces = [piece for piece in draft.pieces if isinstance(piece, Result)]
            return
    if not current.programmatic and all(map(abandoned_server_call.can_close, current.pending)):
        for call in current.pending:
            plan.abandon(call)
        return
    place = extras[0].source or (current.user_turn or current.assistant_turn)[0]
    problem = (
        "A call is pending, so this turn may hold only results, and none of them can carry its other content."
    )
    raise NoFaithfulRepair(text_while_pending.RULE, Fault.at(place, problem))


def _labelled(extras: list[Piece]) -> list[Piece]:
    """The pieces, with each run of them saying whose it is."""
    labelled: list[Piece] = []
    in_run = False
    for piece in extras:
        if isinstance(piece, Output):
            labelled += piece.flat
        else:
            labelled += [piece] if in_run else [Piece.of_text(wording.FOLDED_LABEL), piece]
        in_run = not isinstance(piece, Output)
    return labelled
