"""A finding's place is in the request as the client sent it, and a repair may have moved the block."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from toolmend.engine.rescue.complaint import position_of
from toolmend.wire.blocks import Block
from toolmend.wire.media import MEDIA, attachments
from toolmend.wire.request import Request
from toolmend.wire.splice import Path

UNKNOWN: Path = ("messages",)


def _marked(request: Request) -> Iterator[tuple[tuple[int, int], Path]]:
    """Each file and thinking block, known by its content and by how many like it came before."""
    blocks: list[tuple[Path, Block]] = [(block.path, block) for block in request.history.thinking]
    blocks += [(each.path, each.block) for each in attachments(request.history) if each.block.type in MEDIA]
    seen: Counter[int] = Counter()
    for path, block in sorted(blocks, key=lambda each: position_of(each[0])):
        content = hash(bytes(block.source or block.signature or block.data))
        seen[content] += 1
        yield (content, seen[content]), path


def places_as_sent(sent: Request, forwarded: Request) -> dict[Path, Path]:
    """A block that the repair rewrote is known only if it has stayed in its place."""
    origins = dict(_marked(sent))
    now = dict(_marked(forwarded))
    rewritten = {each.path for each in attachments(sent.history)} - {origins.get(mark) for mark in now}
    return {path: origins.get(mark) or (path if path in rewritten else UNKNOWN) for mark, path in now.items()}
