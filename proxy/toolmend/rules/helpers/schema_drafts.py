"""Says in draft 2020-12 what a schema says in an older draft. All else keeps its bytes.

What this writes is a frozen format: thinking is bound to the tools.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TypeAlias
from urllib.parse import unquote

import msgspec

from toolmend.rules.helpers.schema_repairs import DRAFT, first_error, remembered
from toolmend.rules.helpers.schemas import (
    APPLICATORS,
    MAPS,
    Schema,
    children,
    is_pointer,
    mapping,
    resolve,
    sequence,
)
from toolmend.wire.splice import Edit, Node, Path, array, encode

# New JSON for a keyword; None removes it.
_Changes: TypeAlias = Iterator[tuple[str, bytes | None]]

_NEVER_NULL = MAPS | APPLICATORS | {
    "type", "enum", "required", "dependentRequired", "format", "pattern", "title", "description", "examples",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength",
    "minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties", "maxProperties",
    "deprecated", "readOnly", "writeOnly", "contentEncoding", "contentMediaType", "contentSchema",
    "$schema", "$id", "$ref", "$anchor", "$comment",
}  # fmt: skip
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_ANCHOR = re.compile(r"[A-Za-z_][-A-Za-z0-9._]*")


def _empty_values(schema: Schema, node: Node) -> _Changes:
    """Go writes an unset field as null. PHP and Lua cannot tell an empty list from an empty object."""
    for keyword, value in schema.items():
        if value is None and keyword in _NEVER_NULL:
            yield keyword, None
        elif value == [] and (keyword in MAPS or keyword == "additionalProperties"):
            yield keyword, b"{}"


def _tuples(schema: Schema, node: Node) -> _Changes:
    if isinstance(schema.get("items"), list):
        if schema["items"] and "prefixItems" not in schema:
            yield "prefixItems", node["items"].raw
        yield "items", None if schema.get("additionalItems") is None else node["additionalItems"].raw
        yield "additionalItems", None


def _bounds(schema: Schema, node: Node) -> _Changes:
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if schema.get(flag) is True and schema.get(bound) is not None:
            yield flag, node[bound].raw
            yield bound, None
        elif isinstance(schema.get(flag), bool):
            yield flag, None


def _required(schema: Schema, node: Node) -> _Changes:
    """Draft 3 says `required: true` on the property itself."""
    given = schema.get("required")
    listed = [given] if isinstance(given, str) else sequence(given)
    if not all(isinstance(name, str) for name in listed) or mapping(given):
        return
    properties = mapping(schema.get("properties"))
    flagged = [name for name, child in properties.items() if mapping(child).get("required") is True]
    names = list(dict.fromkeys([*listed, *flagged]))
    if names != given:
        yield "required", encode(names) if names else None


def _types(schema: Schema, node: Node) -> _Changes:
    """Draft 3 has `any`, Gemini's dialect has capitals, and YAML reads a bare `null` as no string."""
    given = schema.get("type")
    listed = [given] if isinstance(given, str) else sequence(given)
    names = list(dict.fromkeys("null" if name is None else str(name).lower() for name in listed))
    if "any" in names:
        yield "type", None
    elif names != listed and all(name in _TYPES for name in names):
        yield "type", encode(names[0] if isinstance(given, str) else names)


def _dependencies(schema: Schema, node: Node) -> _Changes:
    given = mapping(schema.get("dependencies"))
    if not given or "dependentRequired" in schema or "dependentSchemas" in schema:
        return
    names = {
        key: [value] if isinstance(value, str) else value
        for key, value in given.items()
        if isinstance(value, str | list)
    }
    yield "dependencies", None
    if names:
        yield "dependentRequired", encode(names)
    if len(names) < len(given):
        yield "dependentSchemas", node["dependencies"].patch({(key,): None for key in names})


def _identifiers(schema: Schema, node: Node) -> _Changes:
    base, _, fragment = str(schema.get("$id")).partition("#")
    if fragment:
        yield "$id", encode(base) if base else None
        if _ANCHOR.fullmatch(fragment):  # any other only repeats where the schema stands
            yield "$anchor", encode(fragment)
    if isinstance(schema.get("$schema"), str) and DRAFT not in schema["$schema"]:
        yield "$schema", encode(DRAFT)
    if isinstance(schema.get("$recursiveAnchor"), bool):
        yield "$recursiveAnchor", None


def _renamed(schema: Schema, node: Node) -> _Changes:
    for old, new in (("divisibleBy", "multipleOf"), ("$recursiveRef", "$ref")):
        if schema.get(old) is not None and new not in schema:
            yield old, None
            yield new, node[old].raw


def _examples(schema: Schema, node: Node) -> _Changes:
    if not isinstance(schema.get("examples"), list | None):
        yield "examples", array([node["examples"].raw])


_STEPS = (
    _empty_values,
    _tuples,
    _bounds,
    _required,
    _types,
    _dependencies,
    _identifiers,
    _renamed,
    _examples,
)


def _moved(reference: str, root: Schema) -> str:
    """A pointer to the same subschema, after the keywords on its way have been renamed."""
    tokens = reference.split("/")
    at: object = root
    among_names = False
    for position, token in enumerate(tokens[1:], 1):
        keyword = "" if among_names else unquote(token)
        if keyword in ("items", "additionalItems") and isinstance(mapping(at).get("items"), list):
            tokens[position] = "prefixItems" if keyword == "items" else "items"
        elif keyword == "dependencies":
            tokens[position] = "dependentSchemas"
        at, among_names = resolve(at, f"#/{token}"), keyword in MAPS
    return "/".join(tokens)


def _translate(schema: Schema, node: Node, root: Schema) -> bytes:
    inner: dict[Path, Edit] = {}
    for keys, child in children(schema):
        if isinstance(child, dict):
            inner[keys] = _translate(child, node.at(keys), root)
        elif child in (None, []) and keys[0] == "properties":
            inner[keys] = b"{}"
    node = Node(node.patch(inner))
    edits: dict[Path, Edit] = {(keyword,): new for step in _STEPS for keyword, new in step(schema, node)}
    reference = schema.get("$ref")
    if is_pointer(reference) and (moved := _moved(str(reference), root)) != reference:
        edits["$ref",] = encode(moved)
    return node.patch(edits)


@remembered
def in_current_draft(raw: bytes) -> bytes:
    """The schema in draft 2020-12. One that is valid already, or would still not be, stays as it is."""
    schema = msgspec.json.decode(raw)
    if first_error(schema) is None:
        return raw
    translated = _translate(schema, Node(raw), schema)
    return translated if first_error(msgspec.json.decode(translated)) is None else raw


def valid_form(schema: Schema) -> Schema | None:
    """The schema as the other repairs will get it. None if the API would refuse it whatever they did."""
    if first_error(schema) is None:
        return schema
    translated: Schema = msgspec.json.decode(in_current_draft(encode(schema)))
    return None if translated == schema else translated
