"""Denied tools of an MCP server. The API calls them itself, so they are switched off in the request."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from toolmend.policy.names import NameList, Patterns, is_glob, tool_names
from toolmend.wire.splice import Edit, Path, encode
from toolmend.wire.tool_changes import objects


def _members(patterns: Patterns, server: str) -> Iterator[str]:
    """The patterns as they bear on this server's tools."""
    for glob in patterns.globs:
        group, dot, member = glob.rpartition(".")
        if Patterns([glob]).cover(server):
            yield "*"
        elif not dot and not glob.startswith("mcp__"):  # that prefix marks tools that the client runs
            yield glob
        elif dot and Patterns([group]).cover(server):
            yield member


class _Server:
    def __init__(self, name: str, names: NameList) -> None:
        self._name, self._names = name, names
        denied = list(_members(names.denied, name))
        allowed = [list(_members(each, name)) for each in names.allowed]
        # We do not see the server's list, so a tool that nobody names is on only if no rule could cover it.
        self.unnamed_pass = not any(map(is_glob, denied)) and all("*" in each for each in allowed)
        self.denied = [member for member in denied if not is_glob(member)]
        self.allowed = [member for each in allowed for member in each if not is_glob(member)]

    def permits(self, tool: str) -> bool:
        return self._names.permits(*tool_names(tool, self._name))


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def narrow_toolset(toolset: dict[str, Any], names: NameList) -> dict[Path, Edit]:
    """Edits to an `mcp_toolset`, which stays: its server must still be referred to."""
    server = _Server(str(toolset.get("mcp_server_name")), names)
    default, configs = _object(toolset.get("default_config")), _object(toolset.get("configs"))
    on_by_default = default.get("enabled") is not False
    pinned = [str(tool.get("name")) for _, tool in objects(toolset.get("tools"))]
    closes = on_by_default and not pinned and not server.unnamed_pass
    unlisted = pinned or (server.allowed if closes else server.denied)
    changed: dict[str, Any] = {}
    for tool in dict.fromkeys([*configs, *unlisted]):
        config = _object(configs.get(tool))
        chosen = config.get("enabled")
        wanted = (on_by_default if chosen is None else chosen is not False) and server.permits(tool)
        as_it_stands = (on_by_default and not closes) if chosen is None else chosen is not False
        if wanted != as_it_stands:
            changed[tool] = {**config, "enabled": wanted}
    edits: dict[Path, Edit] = {("configs",): encode(configs | changed)} if changed else {}
    if closes:
        edits["default_config",] = encode({**default, "enabled": False})
    return edits


def _is_on(toolset: dict[str, Any], tool: str) -> bool:
    chosen = _object(_object(toolset.get("configs")).get(tool)).get("enabled")
    return (_object(toolset.get("default_config")).get("enabled") if chosen is None else chosen) is not False


def reference_is_gone(name: str, toolsets: list[dict[str, Any]], names: NameList) -> bool:
    """Whether the policy has switched off the MCP tool that a search found. The API calls it `SERVER_TOOL`;
    `toolsets` are as they are forwarded."""
    servers = {str(toolset.get("mcp_server_name")): toolset for toolset in toolsets}
    owners = [server for server in servers if name.startswith(f"{server}_")] or list(servers)
    readings = [(server, tool) for server in owners for tool in (name.removeprefix(f"{server}_"), name)]
    denied = {server for server, tool in readings if names.denied.cover(*tool_names(tool, server))}
    return not any(
        server not in denied and names.permits(*tool_names(tool, server)) and _is_on(servers[server], tool)
        for server, tool in readings
    )


def narrow_server(definition: dict[str, Any], names: NameList) -> dict[Path, Edit]:
    """Edits to a server that has no toolset, as in the connector's first version."""
    server = _Server(str(definition.get("name")), names)
    setting = _object(definition.get("tool_configuration"))
    listed = setting.get("allowed_tools")
    if setting.get("enabled") is False or (listed is None and server.unnamed_pass and not server.denied):
        return {}
    candidates = listed if isinstance(listed, list) else dict.fromkeys(server.allowed)
    kept = [tool for tool in candidates if server.permits(str(tool))]
    if kept and kept == listed:
        return {}
    return {
        ("tool_configuration",): encode({**setting, "allowed_tools": kept} if kept else {"enabled": False})
    }
