"""The API wants one tool that is not deferred, and a denial may take out the last."""

from __future__ import annotations

from typing import Any

from toolmend.wire.request import Request
from toolmend.wire.splice import Edit, Path

_TOOL_CHANGE_BETAS = ("mid-conversation-tool-changes-", "inline-tools-")


def _configs(toolset: dict[str, Any]) -> dict[Path, dict[str, Any]]:
    configs = toolset.get("configs")
    found: dict[Path, object] = {("default_config",): toolset.get("default_config") or {}}
    if isinstance(configs, dict):
        found |= {("configs", name): config for name, config in configs.items()}
    return {path: config for path, config in found.items() if isinstance(config, dict)}


def is_deferred(definition: dict[str, Any]) -> bool:
    """A toolset is, if all its members are."""
    if definition.get("defer_loading") is True:
        return True
    configs = _configs(definition)
    return configs.get(("default_config",), {}).get("defer_loading") is True and not any(
        config.get("defer_loading") is False and config.get("enabled") is not False
        for config in configs.values()
    )


def loading(definition: dict[str, Any]) -> dict[Path, Edit]:
    """The edits after which it is not deferred."""
    holders = {(): definition, **_configs(definition)}
    return {(*path, "defer_loading"): None for path, each in holders.items() if each.get("defer_loading")}


def searches(definition: dict[str, Any]) -> bool:
    return str(definition.get("type")).startswith("tool_search_tool")


def may_add_tools(request: Request) -> bool:
    """Whether the application can load a deferred tool later. It says so from the first turn on."""
    return any(beta.startswith(_TOOL_CHANGE_BETAS) for beta in (*request.envelope.betas, *request.body_betas))
