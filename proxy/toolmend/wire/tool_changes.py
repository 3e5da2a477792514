"""The places in a history that define a tool or refer to one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from toolmend.wire.request import Request
from toolmend.wire.splice import Path

_CHANGES = ("tool_addition", "tool_removal")
# Blocks that hold changes, and under which key.
_HOLDERS = {"compaction": "tool_changes", "mid_conv_system": "content"}


class ToolChange(NamedTuple):
    path: Path
    adds: bool
    tool: dict[str, Any]  # a reference, or a wrapper round a definition
    holder: str = ""
    signed: bool = False

    @property
    def definition(self) -> dict[str, Any] | None:
        definition = self.tool.get("definition")
        return definition if isinstance(definition, dict) else None


def objects(value: object) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of what ought to be a list of them, with their indexes."""
    if isinstance(value, list):
        yield from ((index, item) for index, item in enumerate(value) if isinstance(item, dict))


def tool_changes(request: Request) -> Iterator[ToolChange]:
    for block in request.history.others:
        if block.type not in _CHANGES and block.type not in _HOLDERS:
            continue
        value = msgspec.json.decode(request.node.at(block.path).raw)
        key = _HOLDERS.get(block.type)
        listed = (
            [((*block.path, key, i), each) for i, each in objects(value.get(key))]
            if key
            else [(block.path, value)]
        )
        for path, change in listed:
            if change.get("type") in _CHANGES and isinstance(tool := change.get("tool"), dict):
                holder = block.type if key else ""
                yield ToolChange(
                    path, change["type"] == "tool_addition", tool, holder, bool(value.get("signature"))
                )


def definitions(request: Request) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Every tool definition, in `tools` or inline."""
    for tool in request.tools.all:
        yield ("tools", tool.index), tool.definition
    for change in tool_changes(request):
        if change.definition is not None:
            yield (*change.path, "tool", "definition"), change.definition
