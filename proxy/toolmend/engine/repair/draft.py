"""A message on its way into a repaired request."""

from __future__ import annotations

from dataclasses import dataclass

from toolmend.wire.blocks import Message
from toolmend.wire.piece import Piece
from toolmend.wire.request import Request
from toolmend.wire.splice import Edit, Path, array, encode


@dataclass(slots=True, eq=False)
class Draft:
    role: str
    pieces: list[Piece]
    source: Message | None = None
    stray_keys: tuple[str, ...] = ()  # to be taken off the source

    @property
    def side(self) -> str:
        """As `Message.side`: empty for a message that takes no part in pairing."""
        return "" if self.source and not self.source.side else self.role

    def render(self, request: Request) -> bytes:
        source = self.source
        if source is None or source.partial:
            return b'{"role":%s,"content":%s}' % (encode(self.role), self._content())
        node = request.node.at(source.path)
        edits: dict[Path, Edit] = {(key,): None for key in self.stray_keys}
        if self.role != source.role:
            # Only a system message may have these.
            edits |= {("role",): encode(self.role), ("clear_at",): None, ("output_config",): None}
        if [piece.source for piece in self.pieces] != source.blocks or any(p.changed for p in self.pieces):
            edits["content",] = self._content()
        return node.patch(edits)

    def _content(self) -> bytes:
        return array(piece.render() for piece in self.pieces)
