"""One pass over a request's media, which all the family's rules share. A block has one fault at most."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import msgspec

from toolmend.rules.base import Check, Context, Fault
from toolmend.rules.media import notes, sources, translation
from toolmend.rules.media.sources import Json, Setting, Verdict
from toolmend.wire.blocks import EXCLUSIVE, OUTSIDE_RESULT, Block, Standing
from toolmend.wire.media import MEDIA, Placed, attachments, is_plainly_sound
from toolmend.wire.pairing import best_first
from toolmend.wire.piece import Piece
from toolmend.wire.request import Request
from toolmend.wire.splice import Node, changes

_OUTPUT_AS_DOCUMENT = (Standing.ORPHAN, Standing.SERVER)


def _result_around(block: Block, request: Request) -> Block | None:
    if block.inner_index == OUTSIDE_RESULT:
        return None
    content = request.fields.messages[block.message].content
    return content[block.index] if isinstance(content, list) else None


def setting_in(result: Block | None, request: Request) -> Setting:
    call = result and (result.call or result)  # a thread's continuation does not show the call
    takes_documents = not (call and (call.toolset_name or call.programmatic))
    return Setting(request.cites_documents, request.envelope.takes_urls, takes_documents)


def _judge(block: Json, setting: Setting) -> Verdict | None:
    kind = str(block.get("type"))
    if kind in MEDIA and ("source" in block or block.keys() <= {"type", "cache_control"}):
        return sources.judge(block, setting)
    return translation.judge(block, setting) if kind == "image" or kind in translation.TYPES else None


def _exclusive_results(request: Request) -> set[Block | None]:
    return {_result_around(block, request) for block in request.history.inner if block.type in EXCLUSIVE}


def _merged_into_successes(request: Request) -> set[Block]:
    """Duplicates become one result. If the best of them is no error, nothing moves out of it."""
    groups = ([first, *repeats] for first, repeats in request.pairing.repeats.items())
    return {
        result
        for group in groups
        if not best_first(group)[0].failed and not (group[0].call and group[0].call.toolset_name)
        for result in group
    }


def _is_text_that_moves_out(value: Json, result: Block | None, request: Request) -> bool:
    """Other rules take it out of such a result as JSON text, and what they write is frozen."""
    resource = value.get("resource")
    is_text = value["type"] in ("resource_link", "input_text", "output_text") or (
        isinstance(resource, dict) and "text" in resource
    )
    if not (is_text and result):
        return False
    mixed = result in request.derive(_exclusive_results)
    stays_failed = result.failed and result not in request.derive(_merged_into_successes)
    return stays_failed or result.standing in _OUTPUT_AS_DOCUMENT or mixed


def verdict_on(placed: Placed, request: Request) -> Verdict | None:
    block, holder = placed.block, placed.holder
    if block.type in MEDIA and block.source:
        if is_plainly_sound(block):
            return None
        value = {"type": block.type, "source": msgspec.json.decode(block.source)}
    elif block.type in MEDIA or block.type in translation.TYPES:
        value = msgspec.json.decode(request.node.at(placed.path).raw)
    else:
        return None
    result = _result_around(holder, request)
    from_user = result is not None or request.fields.messages[holder.message].role == "user"
    if not (from_user or block.type == "output_text"):
        return None  # no form of it is taken there
    if block is holder and _is_text_that_moves_out(value, result, request):
        return None
    return _judge(value, setting_in(result, request))


def _survey(request: Request) -> dict[str, list[Fault]]:
    faults: dict[str, list[Fault]] = {}
    for placed in attachments(request.history):
        if verdict := verdict_on(placed, request):
            faults.setdefault(verdict.rule, []).append(Fault(placed.path, verdict.problem, placed.holder))
    return faults


def check_for(rule: str) -> Check:
    return lambda context: context.request.derive(_survey).get(rule, ())


def fix_for(rule: str) -> Callable[[Piece, Context], None]:
    def fix(piece: Piece, context: Context) -> None:
        request = context.request
        mend(piece, setting_in(_result_around(piece.block, request), request), rule)

    return fix


def mend(piece: Piece, setting: Setting, rule: str | None = None) -> None:
    """Mend the faults of that rule, or of all, in the block and in its own content."""

    def mended(block: Any, setting: Setting) -> Any:
        verdict = _judge(block, setting) if isinstance(block, dict) else None
        return verdict.mended if verdict and rule in (None, verdict.rule) else block

    node = Node(piece.render())
    old = msgspec.json.decode(node.raw)
    new = mended(old, setting)
    match new:
        case {"type": "document", "source": {"type": "content", "content": list(items)} as source}:
            content = [mended(item, setting._replace(takes_documents=False)) for item in items]
            for index, (before, after) in enumerate(zip(items, content, strict=True)):
                if after is not before and after["type"] == "document":  # which no document can hold
                    piece.followers.append(Piece.new(after))
                    content[index] = {"type": "text", "text": notes.FOLLOWS}
            new = new | {"source": source | {"content": content}}
    if edits := dict(changes(old, new)):
        piece.node, piece.edits, piece.replaced = Node(node.patch(edits)), {}, True
        piece.type, piece.text = new["type"], new.get("text")
        if new["type"] == "text" and not new["text"].strip():
            piece.remove()
