"""Blocks and messages on their way into a repaired request. Whatever is not edited keeps its bytes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from toolmend.engine.plan import Plan
from toolmend.rules import stray_key
from toolmend.wire.blocks import THINKING, Block, Message
from toolmend.wire.request import Request
from toolmend.wire.splice import Edit, Node, Path, array, encode


@dataclass(slots=True, eq=False)
class Piece:
    type: str
    node: Node
    source: Block | None = None  # the block that it is, if it is one of the request's
    text: str | None = None
    marker: Any = None
    edits: dict[Path, Edit] = field(default_factory=dict)

    @classmethod
    def new(cls, value: dict[str, Any]) -> Piece:
        return cls(value["type"], Node(encode(value)), text=value.get("text"))

    @classmethod
    def of_text(cls, text: str) -> Piece:
        return cls.new({"type": "text", "text": text})

    @classmethod
    def of_block(cls, block: Block, plan: Plan, node: Node | None = None) -> Piece:
        if node is None and block.index < 0:
            string = plan.request.node.at(block.path).raw
            node = Node(b'{"type":"text","text":%s}' % string)
        text = block.text if block.type == "text" and isinstance(block.text, str) else None
        piece = cls(block.type, node or plan.request.node.at(block.path), block, text, block.cache_control)
        if plan.fixes(block, stray_key.RULE):
            piece.drop_stray_keys(block)
        return piece

    def set(self, key: str, value: object) -> None:
        """None removes the key."""
        self.edits[key,] = None if value is None else encode(value)

    def set_text(self, text: str) -> None:
        if text != self.text:
            self.text = text
            self.set("text", text)

    def set_marker(self, marker: object) -> None:
        if marker is not self.marker:
            self.marker = marker
            self.set("cache_control", marker)

    def take_marker(self, other: Piece) -> None:
        if other.marker is not None:
            self.set_marker(self.marker or other.marker)
            other.set_marker(None)

    def drop_stray_keys(self, block: Block) -> None:
        for key in stray_key.stray_keys(block):
            self.set(key, None)

    @property
    def changed(self) -> bool:
        return bool(self.edits)

    def render(self) -> bytes:
        return self.node.patch(self.edits)


def without(pieces: Sequence[Piece], dropped: set[Piece]) -> list[Piece]:
    """The other pieces. A dropped piece's cache marker goes to the nearest that can carry it."""
    kept: list[Piece] = []
    carrier: Piece | None = None
    homeless: list[Piece] = []
    for piece in pieces:
        if piece in dropped:
            homeless.append(piece)
        else:
            kept.append(piece)
            if piece.type not in THINKING and (piece.text is None or piece.text.strip()):
                carrier = piece
        while carrier and homeless:
            carrier.take_marker(homeless.pop())
    return kept


@dataclass(slots=True, eq=False)
class Draft:
    """A message."""

    role: str
    pieces: list[Piece]
    source: Message | None = None

    @property
    def side(self) -> str:
        """As `Message.side`: empty for a message that takes no part in pairing."""
        return "" if self.source and not self.source.side else self.role

    def render(self, request: Request) -> bytes:
        source = self.source
        if source is None or source.partial:
            return b'{"role":%s,"content":%s}' % (encode(self.role), self._content())
        node = request.node.at(source.path)
        edits: dict[Path, Edit] = {}
        if self.role != source.role:
            # Only a system message may have these.
            edits = {("role",): encode(self.role), ("clear_at",): None, ("output_config",): None}
        if [piece.source for piece in self.pieces] != source.blocks or any(p.changed for p in self.pieces):
            edits["content",] = self._content()
        return node.patch(edits)

    def _content(self) -> bytes:
        return array(piece.render() for piece in self.pieces)
