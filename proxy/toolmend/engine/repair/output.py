"""Tool output that cannot stay in a result. It travels as a titled document, never as anyone's text."""

from __future__ import annotations

from dataclasses import dataclass, field

import msgspec

from toolmend.engine.repair import wording
from toolmend.wire.blocks import json_text
from toolmend.wire.piece import Piece
from toolmend.wire.splice import Node, encode

_MAX_TITLE = 500


@dataclass(slots=True, eq=False)
class Output(Piece):
    """One of our documents, with the same content as plain blocks for where no document may go."""

    flat: list[Piece] = field(default_factory=list)


def _as_text_or_image(part: Piece) -> Piece:
    if part.type in ("text", "image"):
        return part
    return Piece.of_text(json_text(part.render()))


def as_documents(title: str, parts: list[Piece], *, cited: bool) -> list[Piece]:
    holder = Piece.of_text(title)
    for part in parts:
        holder.take_marker(part)
    documents = [part for part in parts if part.type == "document"]
    rest = [
        _as_text_or_image(part)
        for part in parts
        if part.type != "document" and (part.text is None or part.text.strip())
    ]
    outputs: list[Piece] = []
    if rest or not documents:
        outputs.append(_document(title, rest or [Piece.of_text(wording.NO_OUTPUT)], cited))
    for document in documents:
        own = msgspec.json.decode(document.node["title"].raw) if "title" in document.node else None
        document.set("title", f"{title}: {own}"[:_MAX_TITLE] if own else title)
        outputs.append(Output("document", Node(document.render()), flat=[document]))
    outputs[-1].take_marker(holder)
    return outputs


def _document(title: str, parts: list[Piece], cited: bool) -> Output:
    source: dict[str, object]
    if len(parts) == 1 and parts[0].text is not None:
        source = {"type": "text", "media_type": "text/plain", "data": parts[0].text}
    else:
        source = {"type": "content", "content": [msgspec.Raw(part.render()) for part in parts]}
    document = {"type": "document", "source": source, "title": title, "context": wording.OUTPUT_CONTEXT}
    if cited:
        document["citations"] = {"enabled": True}
    return Output("document", Node(encode(document)), flat=[Piece.of_text(f"[{title}]"), *parts])
