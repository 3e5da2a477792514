"""Renames tools and their property keys wherever a block or a definition names them, in either direction."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

import msgspec

from toolmend.engine.aliases.schemas import renamed_schema
from toolmend.wire.aliases import PROPERTY_KEYS, TOOL_NAMES, with_keys_renamed
from toolmend.wire.splice import Edit, Node, Path, encode

Rename: TypeAlias = Callable[[str], str]
Edits: TypeAlias = Iterator[tuple[Path, Edit]]

# For each type of block, the member that holds the blocks which can name a tool.
_HOLDERS = {
    "tool_search_tool_result": "content",
    "tool_search_tool_search_result": "tool_references",
    "tool_addition": "tool",
    "tool_removal": "tool",
    "compaction": "tool_changes",
    "mid_conv_system": "content",
}
NAMES_TOOLS = frozenset({"tool_reference", *_HOLDERS})


@dataclass
class Renaming:
    names: dict[str, str] = field(default_factory=dict)
    keys: dict[str, dict[str, str]] = field(default_factory=dict)  # by the tool's name before it is renamed

    def name(self, name: str) -> str:
        return self.names.get(name, name)

    def keys_of(self, name: str) -> Rename | None:
        """None if this tool's keys all stay as they are."""
        table = self.keys.get(name)
        return (lambda key: table.get(key, key)) if table else None

    def touches(self, name: str) -> bool:
        return self.name(name) != name or self.keys_of(name) is not None

    def reversed(self) -> Renaming:
        return Renaming(
            _reversed(self.names), {self.name(name): _reversed(keys) for name, keys in self.keys.items()}
        )

    def of_name(self, node: Node, path: Path) -> Edits:
        if (name := _text(node)) is not None and (new := self.name(name)) != name:
            yield path, encode(new)

    def of_definition(self, tool: Node, path: Path) -> Edits:
        name = _member(tool, "name")
        if name is None:
            return
        yield from self.of_name(tool["name"], (*path, "name"))
        if rename := self.keys_of(name):
            if "input_schema" in tool:
                yield (*path, "input_schema"), renamed_schema(tool["input_schema"], rename)
            if "input_examples" in tool:
                yield (*path, "input_examples"), with_keys_renamed(tool["input_examples"].raw, rename)

    def of_block(self, block: Node, path: Path) -> Edits:
        """A toolset's members and an MCP server's tools are not the application's, and keep their names."""
        kind = _member(block, "type") or ""
        if kind == "tool_use" and (name := _member(block, "name")) and not _member(block, "toolset_name"):
            yield from self.of_name(block["name"], (*path, "name"))
            if "input" in block and (rename := self.keys_of(name)):
                yield (*path, "input"), with_keys_renamed(block["input"].raw, rename)
        elif kind == "tool_reference":
            for key in ("tool_name", "name"):
                yield from self.of_name(block[key], (*path, key)) if key in block else ()
        elif "definition" in block:
            yield from self.of_definition(block["definition"], (*path, "definition"))
        elif (holder := _HOLDERS.get(kind)) and holder in block:
            held = block[holder]
            if 0 in held:
                for index in held:
                    yield from self.of_block(held[index], (*path, holder, index))
            else:
                yield from self.of_block(held, (*path, holder))


@dataclass
class ReadingBack(Renaming):
    """For a reply that comes without its request's tools: each alias is read back from its own spelling."""

    reads_names: bool = False
    reads_keys: bool = False

    def name(self, name: str) -> str:
        return TOOL_NAMES.read_back(name) if self.reads_names else name

    def keys_of(self, name: str) -> Rename | None:
        return PROPERTY_KEYS.read_back if self.reads_keys else None


def _reversed(table: dict[str, str]) -> dict[str, str]:
    return {new: old for old, new in table.items() if new != old}


def _text(node: Node) -> str | None:
    return msgspec.json.decode(node.raw, type=str) if node.raw.startswith(b'"') else None


def _member(node: Node, key: str) -> str | None:
    return _text(node[key]) if key in node else None
