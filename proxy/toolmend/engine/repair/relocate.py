"""Moves the application's own instructions out of a result, and takes signatures off those that stay."""

from __future__ import annotations

from toolmend.engine.repair import wording
from toolmend.engine.repair.plan import Plan
from toolmend.instructions.proof import Instruction, Proofs
from toolmend.rules.content import instruction_in_result
from toolmend.wire.blocks import Block, id_text, nested_texts
from toolmend.wire.models import takes_system_messages
from toolmend.wire.piece import Piece
from toolmend.wire.request import Request
from toolmend.wire.splice import encode


def take_instructions(result: Block, parts: list[Piece], plan: Plan) -> tuple[list[Instruction], set[Piece]]:
    """Edit the result's text parts. Return what was taken out, and the parts that this left blank."""
    tool, call_id = instruction_in_result.tool_of(result), id_text(result.tool_use_id)
    moves = plan.fixes(result, instruction_in_result.RULE)
    taken: list[Instruction] = []
    emptied: set[Piece] = set()

    def remainder(text: str, proofs: Proofs) -> str:
        if not moves or tool is None:
            return proofs.unwrap(text, tool, call_id)
        rest, found = proofs.take(text, tool, call_id)
        taken.extend(found)
        return rest

    for part in parts if moves or result in plan.signed else ():
        if part.text is None:
            for path, text in nested_texts(part.node) if result in plan.signed else ():
                if (rest := remainder(text, plan.proofs.signed_only)) != text:
                    part.edits[path] = encode(rest if rest.strip() else wording.NO_OUTPUT)
            continue
        rest = remainder(part.text, plan.proofs)
        if rest != part.text and not rest.strip():
            emptied.add(part)
        part.set_text(rest)
    return taken, emptied


def by_destination(instructions: list[Instruction], request: Request) -> tuple[list[Piece], list[Piece]]:
    """Text blocks for the user message and for a system message. Parallel calls often repeat one."""
    system_allowed = request.envelope.has_newest_features and takes_system_messages(request.model) is True
    user: list[Piece] = []
    system: list[Piece] = []
    for text, to in dict.fromkeys(instructions):
        (system if to == "system" and system_allowed else user).append(Piece.of_text(text))
    return user, system
