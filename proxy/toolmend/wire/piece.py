"""A block on its way into a repaired request. Whatever is not edited keeps its bytes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from toolmend.wire.blocks import Block
from toolmend.wire.markers import NEVER_MARKED
from toolmend.wire.splice import Edit, Node, Path, encode


@dataclass(slots=True, eq=False)
class Piece:
    type: str
    node: Node
    source: Block | None = None  # the block that it is, if it is one of the request's
    text: str | None = None
    marker: Any = None
    edits: dict[Path, Edit] = field(default_factory=dict)
    replaced: bool = False
    removed: bool = False
    followers: list[Piece] = field(default_factory=list)  # what a fix took out of it, to stand after it

    @classmethod
    def new(cls, value: dict[str, Any]) -> Piece:
        return cls(value["type"], Node(encode(value)), text=value.get("text"))

    @classmethod
    def of_text(cls, text: str) -> Piece:
        return cls.new({"type": "text", "text": text})

    @classmethod
    def of_block(cls, block: Block, node: Node) -> Piece:
        text = block.text if block.type == "text" and isinstance(block.text, str) else None
        return cls(block.type, node, block, text, block.cache_control)

    @property
    def block(self) -> Block:
        """`source`, for a rule's fix, which is only ever given a block of the request."""
        assert self.source is not None
        return self.source

    def become(self, value: dict[str, Any]) -> None:
        """Turn into another block, and keep the cache marker."""
        marker, other = self.marker, Piece.new(value)
        self.type, self.node, self.text = other.type, other.node, other.text
        self.marker, self.edits, self.replaced = None, {}, True
        self.set_marker(marker)

    def remove(self) -> None:
        """Leave the request. The planner sees to the cache marker, and to a turn that this empties."""
        self.removed = True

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

    @property
    def blank(self) -> bool:
        return self.text is not None and not self.text.strip()

    @property
    def changed(self) -> bool:
        return self.replaced or bool(self.edits)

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
            if piece.type not in NEVER_MARKED and not piece.blank:
                carrier = piece
        while carrier and homeless:
            carrier.take_marker(homeless.pop())
    return kept
