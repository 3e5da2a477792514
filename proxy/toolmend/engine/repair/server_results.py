"""The two halves of a server call: a result for one that was abandoned, a home for a result that has none."""

from __future__ import annotations

import msgspec

from toolmend.engine.repair import wording
from toolmend.engine.repair.output import as_documents
from toolmend.engine.repair.plan import Plan
from toolmend.rules.pairing import invalid_server_id, orphan_server_result
from toolmend.wire.blocks import Block, as_block, id_text, json_text
from toolmend.wire.piece import Piece
from toolmend.wire.server_tools import RESULT_TYPES
from toolmend.wire.splice import Node
from toolmend.wire.turns import Round

_CALL_NAMES = {kind: name for name, kind in reversed(RESULT_TYPES.items())}
# As a document these would lose what they are for: the API decrypts them, cites them or loads tools by them.
_READ_BY_THE_API = ("web_search_tool_result", "web_fetch_tool_result", "tool_search_tool_result")
_ENCRYPTED = b'"encrypted_'


def closer(call: Block, plan: Plan) -> Piece:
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


def _stays(result: Block) -> bool:
    return result.type in _CALL_NAMES and (
        result.type in _READ_BY_THE_API or _ENCRYPTED in bytes(result.content)
    )


def in_place_of_orphan(result: Piece) -> list[Piece]:
    """What the assistant's turn keeps of a result that has no call."""
    block = result.block
    if not _stays(block):
        result.set_marker(None)  # it goes with the output
        result.remove()
        return [result]
    # Its own id may belong to a call that was closed.
    call_id = invalid_server_id.valid_form(f"{block.round}:{block.index}:{id_text(block.tool_use_id)}")
    result.set("tool_use_id", call_id)
    call = {"type": "server_tool_use", "id": call_id, "name": _CALL_NAMES[block.type], "input": {}}
    return [Piece.new(call), result]


def orphaned_output(current: Round, plan: Plan) -> list[Piece]:
    """The results that leave this round's assistant turn, as documents."""
    if not plan.fixes_in(current.number, orphan_server_result.RULE):
        return []
    documents: list[Piece] = []
    for block in current.assistant_blocks:
        if plan.fixes(block, orphan_server_result.RULE) and not _stays(block):
            tool = block.type.removesuffix("_tool_result")
            title = wording.output_title(tool, id_text(block.tool_use_id), failed=block.failed)
            parts = _parts(Node(bytes(block.content))) if block.content else []
            documents += as_documents(title, parts, cited=plan.request.cites_documents)
            documents[-1].take_marker(plan.piece(block))
    return documents


def _parts(content: Node) -> list[Piece]:
    match msgspec.json.decode(content.raw):
        case str(text) | {"type": "advisor_result", "text": str(text)}:
            return [Piece.of_text(text)]
        case list():
            items = [(content[index], as_block(content[index])) for index in content]
            return [
                Piece.of_block(block, node) if block else Piece.of_text(json_text(node.raw))
                for node, block in items
            ]
    return [Piece.of_text(json_text(content.raw))]
