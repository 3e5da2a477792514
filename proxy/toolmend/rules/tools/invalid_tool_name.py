from __future__ import annotations

import re
from collections.abc import Iterator

from toolmend.rules.base import Fault, Kind, Reads, Rule, quoted
from toolmend.rules.helpers import examples as ex
from toolmend.rules.helpers.schemas import advice_on_tools, custom_tools
from toolmend.wire.tools import Tools

_ALLOWED = re.compile(r"[a-zA-Z0-9_-]+")
_LONGEST = 128


def check(tools: Tools) -> Iterator[Fault]:
    for tool in custom_tools(tools):
        path = ("tools", tool.index, "name")
        if not tool.name:
            yield Fault(path, "This tool has no name.")
        elif not _ALLOWED.fullmatch(tool.name):
            yield Fault(path, f"The name {quoted(tool.name)} holds a character that the API does not allow.")
        elif len(tool.name) > _LONGEST:
            yield Fault(path, f"The name {quoted(tool.name)} has {len(tool.name)} characters.")


RULE = Rule(
    name="invalid-tool-name",
    kind=Kind.ADVICE,
    refused=True,
    reads=Reads.TOOLS,
    summary="A tool's name is missing, too long or holds a forbidden character.",
    why="Names from MCP servers and OpenAPI files often hold dots, slashes or spaces, which the API refuses.",
    cure=f"Use 1 to {_LONGEST} ASCII letters, digits, `_` and `-`.",
    api_errors=("name: String should match pattern '^[a-zA-Z0-9_-]{1,",),
    example=ex.request(tools=[ex.tool("weather.get")]),
    check=advice_on_tools(check),
)
