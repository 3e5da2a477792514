"""What the policy makes of one tool's definition."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from toolmend.engine.controls.mcp_tools import narrow_toolset
from toolmend.policy.names import NameList, Patterns
from toolmend.wire.server_tools import CODE_EXECUTION_CALLS, family, runs_code
from toolmend.wire.splice import Edit, Path, encode
from toolmend.wire.tool_changes import objects


def name_of(definition: dict[str, Any]) -> str:
    """A toolset has no name, and goes by its type: `browser` for `browser_toolset_20260801`."""
    name = definition.get("name")
    return name if isinstance(name, str) else family(str(definition.get("type"))).removesuffix("_toolset")


def _names_a_member(allowed: Patterns, toolset: str) -> bool:
    return Patterns(glob.rpartition(".")[0] for glob in allowed.globs).cover(toolset)


def is_denied(definition: dict[str, Any], names: NameList) -> bool:
    name, kind = name_of(definition), str(definition.get("type") or "custom")
    if kind == "custom":
        return not names.permits(name)
    if kind == "mcp_toolset":
        return False
    code = CODE_EXECUTION_CALLS if runs_code(definition) else ()
    if names.denied.cover(name, family(kind), kind, *code):
        return True
    if family(kind).endswith("_toolset"):
        # It stays while any member may be called. The gate blocks the others.
        return not all(each.cover(name) or _names_a_member(each, name) for each in names.allowed)
    return not names.permits(name)


def direct_callers(definition: dict[str, Any]) -> list[Any] | None:
    """`allowed_callers` without code execution, if it lists that."""
    callers = definition.get("allowed_callers")
    if not isinstance(callers, list):
        return None
    kept = [caller for caller in callers if not str(caller).startswith("code_execution")]
    return None if kept == callers else kept


def adjustments(
    definition: dict[str, Any], names: NameList, gone: Callable[[object], bool], *, code_gone: bool
) -> dict[Path, Edit]:
    """Edits to a definition that stays, so that it refers to nothing that went."""
    if definition.get("type") == "mcp_toolset":
        return narrow_toolset(definition, names)
    edits: dict[Path, Edit] = {}
    if code_gone and (callers := direct_callers(definition)):
        edits["allowed_callers",] = encode(callers)
    sources = definition.get("url_sources")
    for key, source in sources.items() if isinstance(sources, dict) else ():
        listed = dict(objects(source.get("tools"))) if isinstance(source, dict) else {}
        dangling = [index for index, reference in listed.items() if gone(reference.get("name"))]
        if dangling and len(dangling) == len(listed):
            edits["url_sources", key] = encode({"type": "none" if source.get("type") == "only" else "all"})
        else:
            edits.update({("url_sources", key, "tools", index): None for index in dangling})
    return edits
