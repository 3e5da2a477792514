"""Renames the properties of a JSON Schema by position, so that a property named `$ref` is no keyword."""

from __future__ import annotations

from collections.abc import Callable
from urllib.parse import quote, unquote

import msgspec

from toolmend.rules.helpers.schemas import DEFINITIONS, IN_PLACE, ON_ITEMS, is_pointer
from toolmend.wire.aliases import with_keys_renamed
from toolmend.wire.splice import Edit, Node, Path, encode

# Keywords by what they hold.
_BY_PROPERTY = ("properties", "dependentSchemas", "dependentRequired", "dependencies")
_BY_OTHER_NAME = ("patternProperties", *DEFINITIONS)
_SCHEMAS = (*IN_PLACE, *ON_ITEMS, "prefixItems", "additionalProperties", "unevaluatedProperties")
_VALUES = ("const", "enum", "default", "examples")


def renamed_schema(schema: Node, rename: Callable[[str], str]) -> bytes:
    """All else keeps its bytes."""
    return _Renamer(rename).schema(schema)


class _Renamer:
    def __init__(self, rename: Callable[[str], str]) -> None:
        self._rename = rename

    def schema(self, node: Node) -> bytes:
        """A schema, a list of schemas, or a list of property names."""
        if node.raw.startswith(b'"'):
            return _renamed_text(node, self._rename)
        if 0 in node:
            return self._each(node)
        edits: dict[Path, Edit] = {}
        for keyword in node:
            value = node[keyword]
            if keyword in _BY_PROPERTY:
                edits[keyword,] = self._with_own_keys_renamed(Node(self._each(value)))
            elif keyword in _BY_OTHER_NAME:
                edits[keyword,] = self._each(value)
            elif keyword in _SCHEMAS or keyword == "required":
                edits[keyword,] = self.schema(value)
            elif keyword in _VALUES:
                edits[keyword,] = with_keys_renamed(value.raw, self._rename)
            elif keyword == "$ref" and value.raw.startswith(b'"'):
                edits[keyword,] = _renamed_text(value, self._pointer)
        if "propertyNames" in node and "properties" in node:
            edits["propertyNames",] = self._admitting_aliases(node)
        return node.patch(edits)

    def _each(self, node: Node) -> bytes:
        return node.patch({(key,): self.schema(node[key]) for key in node})

    def _with_own_keys_renamed(self, node: Node) -> bytes:
        """Each key lies between two values, which are left as they are."""
        pieces, end = [], 0
        for key in node:
            start = node.offset((key,))
            pieces += [with_keys_renamed(node.raw[end:start], self._rename), node[key].raw]
            end = start + len(node[key].raw)
        return b"".join([*pieces, node.raw[end:]])

    def _admitting_aliases(self, node: Node) -> bytes:
        names = node["propertyNames"].raw
        aliases = [new for key in map(str, node["properties"]) if (new := self._rename(key)) != key]
        return b'{"anyOf":[{"enum":%s},%s]}' % (encode(aliases), names) if aliases else names

    def _pointer(self, reference: str) -> str:
        if not is_pointer(reference):
            return reference
        tokens = reference.split("/")
        keyword = None  # whose members the next token chooses among
        for position, token in enumerate(tokens):
            key = unquote(token).replace("~1", "/").replace("~0", "~")
            if keyword in _BY_PROPERTY and (new := self._rename(key)) != key:
                tokens[position] = quote(new.replace("~", "~0").replace("/", "~1"), safe="")
            keyword = key if keyword not in (*_BY_PROPERTY, *_BY_OTHER_NAME) else None
        return "/".join(tokens)


def _renamed_text(node: Node, rename: Callable[[str], str]) -> bytes:
    text = msgspec.json.decode(node.raw, type=str)
    return node.raw if (new := rename(text)) == text else encode(new)
