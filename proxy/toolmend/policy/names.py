"""Allow and deny lists."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable

from toolmend.policy.schema import Names


def is_glob(pattern: str) -> bool:
    return any(char in pattern for char in "*?[")


class Patterns:
    """Globs that ignore letter case, so that `bash` covers `Bash`."""

    def __init__(self, globs: Iterable[str]) -> None:
        self.globs = tuple(glob.strip() for glob in globs)
        self._match = re.compile("|".join(map(fnmatch.translate, self.globs)) or "(?!)", re.I).match

    def cover(self, *names: str) -> bool:
        return any(map(self._match, names))


class NameList:
    """The organisation's lists and a team's together. A name must pass them all."""

    def __init__(self, layers: Iterable[Names]) -> None:
        layers = list(layers)
        self.denied = Patterns(glob for layer in layers for glob in layer.deny)
        self.allowed = [Patterns(layer.allow) for layer in layers if layer.allow is not None]

    def __bool__(self) -> bool:
        return bool(self.denied.globs or self.allowed)

    def permits(self, *names: str) -> bool:
        """`names` are the names of one thing."""
        return not self.denied.cover(*names) and all(each.cover(*names) for each in self.allowed)


def tool_names(name: str, group: str | None) -> tuple[str, ...]:
    """A member of a toolset or of an MCP server answers to its own name, its group's, and both."""
    return (name, group, f"{group}.{name}") if group else (name,)


def route_patterns(paths: Iterable[str]) -> Patterns:
    full = (re.sub(r"(?i)^/messages\b", "/v1/messages", path.strip().rstrip("/")) for path in paths)
    return Patterns(path + below for path in full for below in ("", "/*"))
