"""Sets a repair's two outlines side by side, and marks what became of each block."""

from __future__ import annotations

from collections.abc import Callable
from difflib import SequenceMatcher
from itertools import product
from typing import NamedTuple

from toolmend.telemetry.record import Record
from toolmend.telemetry.shapes import BlockShape, MessageShape, Repair

_RELATIONS: list[tuple[str, Callable[[BlockShape, BlockShape], bool]]] = [
    ("moved", lambda old, new: old == new),
    ("edited", lambda old, new: old.type == new.type and old.id == new.id and bool(old.id or old.size)),
    ("edited", lambda old, new: (old.type, old.name, old.size) == (new.type, new.name, new.size)),
]


class Drawn(NamedTuple):
    shape: BlockShape
    change: str  # "moved", "edited", "added", "removed" or nothing
    rules: list[str]  # found at this block


class Side(NamedTuple):
    title: str
    messages: list[tuple[MessageShape, list[Drawn]]]


def _flat(messages: list[MessageShape]) -> list[BlockShape]:
    return [block for message in messages for block in message.blocks]


def _placed(blocks: list[BlockShape]) -> list[tuple[BlockShape, object]]:
    """Calls and results are known by their ids, and any other block by the call or result before it."""
    placed: list[tuple[BlockShape, object]] = []
    anchor = None
    for block in blocks:
        placed.append((block, None if block.id else anchor))
        anchor = (block.type, block.id) if block.id else anchor
    return placed


def _homes(messages: list[MessageShape]) -> list[int]:
    return [message.index for message in messages for _ in message.blocks]


def _changes(repair: Repair) -> tuple[list[str], list[str]]:
    before, after = _flat(repair.before), _flat(repair.after)
    old_home, new_home = _homes(repair.before), _homes(repair.after)
    old, new = ["removed"] * len(before), ["added"] * len(after)
    for i, j, size in SequenceMatcher(None, _placed(before), _placed(after), False).get_matching_blocks():
        first_from: dict[int, int] = {}
        for was, now in zip(range(i, i + size), range(j, j + size), strict=True):
            # Joining messages keeps the order of their blocks, and moves those of all but the first.
            joined = first_from.setdefault(new_home[now], old_home[was]) != old_home[was]
            old[was] = new[now] = "moved" if joined else ""
    for change, related in _RELATIONS:
        for (i, block), (j, other) in product(enumerate(before), enumerate(after)):
            if (old[i], new[j]) == ("removed", "added") and related(block, other):
                old[i] = new[j] = change
    return old, new


def _side(title: str, messages: list[MessageShape], changes: list[str], rules: dict[str, list[str]]) -> Side:
    change = iter(changes)
    drawn = []
    for message in messages:
        path = f"messages.{message.index}"
        whole = [*rules.get(path, ()), *rules.get(f"{path}.content", ())]
        blocks = [
            Drawn(
                block,
                next(change),
                [*rules.get(f"{path}.content.{index}", ()), *(whole if not index else ())],
            )
            for index, block in enumerate(message.blocks)
        ]
        drawn.append((message, blocks))
    return Side(title, drawn)


def compare(record: Record) -> list[Side]:
    repair = record.repair
    if not (repair and repair.before):
        return []
    rules: dict[str, list[str]] = {}
    for finding in record.findings:
        rules.setdefault(".".join(finding.path.split(".")[:4]), []).append(finding.rule)
    if not repair.after:
        return [_side("As the application sent it", repair.before, [""] * len(_flat(repair.before)), rules)]
    old, new = _changes(repair)
    return [
        _side("Before: as the application sent it", repair.before, old, rules),
        _side("After: as the API received it", repair.after, new, {}),
    ]
