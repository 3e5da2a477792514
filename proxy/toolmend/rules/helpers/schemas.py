"""Walks a JSON Schema by position, so that a property named `pattern` is never taken for a keyword."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

from toolmend.rules.base import Check, Fault, on_tools
from toolmend.wire.splice import Path
from toolmend.wire.tools import Tool, Tools

Schema: TypeAlias = dict[str, Any]

DEFINITIONS = ("$defs", "definitions")
# Keywords whose value is a map of schemas, and those whose value is one schema or a list.
MAPS = frozenset({"properties", "patternProperties", "dependentSchemas", "dependencies", *DEFINITIONS})
IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
ON_ITEMS = ("items", "additionalItems", "contains", "unevaluatedItems")
ON_OTHER_MEMBERS = ("additionalProperties", "unevaluatedProperties", "propertyNames")
APPLICATORS = frozenset({*IN_PLACE, *ON_ITEMS, *ON_OTHER_MEMBERS, "prefixItems"})

_PLAIN_KEY = re.compile(r"[\w$-]{1,64}", re.ASCII)
_LONGEST_PATH = 24
# Advice on tools repeats in every request's record, so each rule gives this much at most.
MAX_FAULTS = 10


class Position(NamedTuple):
    schema: Schema
    parent: Position | None
    keys: Path  # from the parent, or from the request for a root

    def path(self, *keys: str) -> Path:
        """As a finding may show it."""
        return plain_path((*self.full_path(), *keys))

    def full_path(self) -> Path:
        parts: list[Path] = []
        position: Position | None = self
        while position:
            parts.append(position.keys)
            position = position.parent
        return tuple(key for part in reversed(parts) for key in part)


def plain_path(keys: Iterable[str | int]) -> Path:
    """As much of a path as is short and safe to print."""
    path: Path = ()
    for key in islice(keys, _LONGEST_PATH):
        if isinstance(key, str) and not _PLAIN_KEY.fullmatch(key):
            break
        path += (key,)
    return path


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def custom_tools(tools: Tools) -> list[Tool]:
    """The application's own. Toolsets, MCP tools and Anthropic's tools bring no schema or description."""
    return [tool for tool in tools.all if tool.type == "custom"]


def strict_tools(tools: Tools) -> list[Tool]:
    return [tool for tool in tools.all if tool.definition.get("strict") is True]


def children(schema: Schema) -> Iterator[tuple[Path, object]]:
    for keyword, value in schema.items():
        if keyword in MAPS:
            yield from (((keyword, name), child) for name, child in mapping(value).items())
        elif keyword in APPLICATORS and isinstance(value, list):
            yield from (((keyword, index), child) for index, child in enumerate(value))
        elif keyword in APPLICATORS:
            yield (keyword,), value


def positions(tool: Tool) -> list[Position]:
    return walk(tool.definition.get("input_schema"), ("tools", tool.index, "input_schema"))


def walk(root: object, place: Path = ()) -> list[Position]:
    """Each subschema once, outermost first. References are not followed."""
    found = [Position(root, None, place)] if isinstance(root, dict) else []
    for position in found:
        found += [
            Position(child, position, keys)
            for keys, child in children(position.schema)
            if isinstance(child, dict)
        ]
    return found


def is_pointer(reference: object) -> bool:
    return isinstance(reference, str) and (reference == "#" or reference.startswith("#/"))


def resolve(root: object, reference: object) -> object:
    """What a local `$ref` points at, or None."""
    if not is_pointer(reference):
        return None
    target: object = root
    for token in unquote(str(reference)).split("/")[1:]:
        if isinstance(target, list):
            index = int(token) if token.isdecimal() and len(token) < 10 else len(target)
            target = target[index] if index < len(target) else None
        else:
            target = mapping(target).get(token.replace("~1", "/").replace("~0", "~"))
    return target


def advice_on_tools(check: Callable[[Tools], Iterable[Fault]]) -> Check:
    """`on_tools`, for a rule that may apply to thousands of them."""

    def first_few(tools: Tools) -> list[Fault]:
        found = iter(check(tools))
        faults = list(islice(found, MAX_FAULTS))
        if first_unlisted := next(found, None):
            doubtful = first_unlisted.doubtful and all(fault.doubtful for fault in found)
            problem = f"There are more such places than the {MAX_FAULTS} listed."
            faults.append(Fault(("tools",), problem, doubtful=doubtful))
        return faults

    return on_tools(first_few)
