"""Checks on a custom tool's definition, whether it is in `tools` or arrives inside the history."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from toolmend.rules.base import Check, Context, Fault
from toolmend.rules.helpers.schemas import advice_on_tools, custom_tools
from toolmend.wire.splice import Path
from toolmend.wire.tool_changes import tool_changes


def is_custom(definition: dict[str, Any]) -> bool:
    return (definition.get("type") or "custom") == "custom"


def on_definitions(check: Callable[[dict[str, Any], Path], Iterable[Fault]]) -> Check:
    in_tools = advice_on_tools(
        lambda tools: (
            fault for tool in custom_tools(tools) for fault in check(tool.definition, ("tools", tool.index))
        )
    )

    def everywhere(context: Context) -> Iterator[Fault]:
        yield from in_tools(context)
        for change in tool_changes(context.request) if context.request.added_tools else ():
            if change.definition is not None and is_custom(change.definition):
                yield from check(change.definition, (*change.path, "tool", "definition"))

    return everywhere
