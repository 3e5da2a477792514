"""The tools that the API runs itself."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

CODE_EXECUTION_CALLS = ("code_execution", "bash_code_execution", "text_editor_code_execution")

# A server call's name, and the type of the block that answers it.
RESULT_TYPES = {
    "tool_search_tool_regex": "tool_search_tool_result",
    "tool_search_tool_bm25": "tool_search_tool_result",
    **{name: f"{name}_tool_result" for name in ("web_search", "web_fetch", "advisor", *CODE_EXECUTION_CALLS)},
}

_FIRST_WEB_TOOLS_WITH_CODE = "20260209"


def runs_code(definition: Mapping[str, Any]) -> bool:
    stem, _, version = str(definition.get("type")).rpartition("_")
    if stem in ("web_search", "web_fetch"):
        return version >= _FIRST_WEB_TOOLS_WITH_CODE and definition.get("allowed_callers") != ["direct"]
    return stem == "code_execution"


def callable_names(definitions: Iterable[Mapping[str, Any]]) -> set[str]:
    """The names that calls to these tools can have."""
    names: set[str] = set()
    for definition in definitions:
        names.add(str(definition.get("name")))
        if runs_code(definition):
            names.update(CODE_EXECUTION_CALLS)
    return names


def family(tool_type: str) -> str:
    """A tool's type without its date: `web_search` for `web_search_20250305`."""
    stem, _, version = tool_type.rpartition("_")
    return stem if version.isdecimal() else tool_type
