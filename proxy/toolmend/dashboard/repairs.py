"""Sets a repair's two outlines side by side, and marks what became of each block."""

from __future__ import annotations

from difflib import SequenceMatcher
from typing import NamedTuple

from toolmend.telemetry.record import Record
from toolmend.telemetry.shapes import BlockShape, MessageShape


class Drawn(NamedTuple):
    shape: BlockShape
    change: str  # "moved", "edited", "added", "removed" or nothing
    rules: list[str]  # found at this block


class Side(NamedTuple):
    title: str
    messages: list[tuple[MessageShape, list[Drawn]]]


def _flat(messages: list[MessageShape]) -> list[BlockShape]:
    return [block for message in messages for block in message.blocks]


def _changes(before: list[BlockShape], after: list[BlockShape]) -> tuple[list[str], list[str]]:
    old, new = ["removed"] * len(before), ["added"] * len(after)
    # Matched from the end, so that text which has moved behind the results is the part shown as moved.
    for i, j, size in SequenceMatcher(None, before[::-1], after[::-1], autojunk=False).get_matching_blocks():
        old[len(old) - i - size : len(old) - i] = new[len(new) - j - size : len(new) - j] = [""] * size
    for change in ("moved", "edited"):
        for i, block in enumerate(before):
            for j, other in enumerate(after):
                related = block.type == other.type and (block.id == other.id or block.size == other.size)
                if (old[i], new[j]) == ("removed", "added") and (
                    block == other if change == "moved" else related
                ):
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
    before, after = _flat(repair.before), _flat(repair.after)
    if not repair.after:
        return [_side("As the application sent it", repair.before, [""] * len(before), rules)]
    old, new = _changes(before, after)
    return [
        _side("Before: as the application sent it", repair.before, old, rules),
        _side("After: as the API received it", repair.after, new, {}),
    ]
