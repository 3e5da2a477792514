"""Merges `oneOf`, `anyOf` and `allOf` at a schema's root into one object.

The object takes every input that was meant. What it can no longer enforce, its description says.
What this writes is a frozen format: thinking is bound to the tools.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import msgspec
from msgspec import Raw

from toolmend.rules.helpers.schema_repairs import remembered
from toolmend.rules.helpers.schemas import DEFINITIONS, Schema, mapping, resolve, sequence, walk
from toolmend.wire.blocks import json_text
from toolmend.wire.splice import Edit, Node, Path, array, encode

COMBINATORS = ("allOf", "anyOf", "oneOf")

_HEADINGS = {
    "anyOf": "The input must fit at least one of these forms:",
    "oneOf": "The input must fit exactly one of these forms:",
}
_FURTHER = "It must also fit this schema: "
_MERGED = {*COMBINATORS, "$ref", "properties", "required", "title", "description"}
_SAYS_NOTHING = {*DEFINITIONS, "type", "discriminator", "$schema", "$id", "$anchor", "$comment"}
_ANYTHING = b"{}"
# References can repeat a part, and so make a small schema stand for a huge one.
_MAX_GROWTH = 32
_MAX_DEPTH = 32


class _CannotMerge(Exception):
    pass


@dataclass
class _Shape:
    """One object, as far as it has been merged."""

    properties: dict[str, list[bytes]] = field(default_factory=dict)  # the schemas that each must fit
    required: dict[str, None] = field(default_factory=dict)  # a set that keeps its order
    closed: bool = False
    notes: list[str] = field(default_factory=list)

    def add(self, other: _Shape) -> None:
        for name, schemas in other.properties.items():
            self.properties.setdefault(name, []).extend(schemas)
        self.required |= other.required
        self.closed = self.closed or other.closed
        self.notes += other.notes

    def schema_of(self, name: str) -> bytes:
        """The first schema stays in place, so that a pointer into it still holds."""
        first, *others = _distinct(self.properties[name])
        others = [other for other in others if other != _ANYTHING]
        if not others:
            return first
        if not first.startswith(b"{"):
            return b'{"allOf":%s}' % array([first, *others])
        node = Node(first)
        own = [node["allOf"][index].raw for index in node["allOf"]] if "allOf" in node else []
        return node.patch({("allOf",): array([*own, *others])})

    def in_words(self) -> str:
        named = [self._parameter(name) for name in {**self.properties, **self.required}]
        return "\n".join([", ".join(named) or "(no parameters)", *self.notes]).replace("\n", "\n  ")

    def _parameter(self, name: str) -> str:
        schemas = [mapping(msgspec.json.decode(each)) for each in self.properties.get(name, ())]
        values = [[each["const"]] if "const" in each else sequence(each.get("enum")) for each in schemas]
        tag = next((f" = {encode(each[0]).decode()}" for each in values if len(each) == 1), "")
        return f"{name}{tag}" if name in self.required else f"{name}{tag} (optional)"


def _distinct(schemas: list[bytes]) -> list[bytes]:
    by_meaning: dict[bytes, bytes] = {}
    for schema in schemas:
        by_meaning.setdefault(msgspec.json.encode(msgspec.json.decode(schema), order="sorted"), schema)
    return list(by_meaning.values())


def _either(forms: list[_Shape], keyword: str, known: _Shape) -> _Shape:
    """`known` is what holds beside the union. A form that is silent on a property of it takes any value."""
    if len(forms) == 1:
        return forms[0]
    choices: dict[str, list[bytes]] = defaultdict(list)
    for form in forms:
        for name in form.properties:
            choices[name].append(form.schema_of(name))
    union = _Shape(closed=all(form.closed for form in forms))
    for name, schemas in choices.items():
        open_ended = name in known.properties and len(schemas) < len(forms)
        distinct = _distinct([*schemas, _ANYTHING] if open_ended else schemas)
        union.properties[name] = distinct if len(distinct) == 1 else [b'{"anyOf":%s}' % array(distinct)]
    union.required = {name: None for name in forms[0].required if all(name in f.required for f in forms)}
    union.notes = ["\n- ".join([_HEADINGS[keyword], *(form.in_words() for form in forms)])]
    return union


def _takes_objects(schema: object) -> bool:
    if not isinstance(schema, dict):
        return schema is True
    kind = schema.get("type", "object")
    return (kind == "object" or "object" in sequence(kind)) and schema.get("not") not in ({}, True)


class _Merger:
    def __init__(self, raw: bytes) -> None:
        self._root = Node(raw)
        self._schema = msgspec.json.decode(raw)
        self._positions = {id(position.schema): position for position in walk(self._schema)}
        self._budget = _MAX_GROWTH * len(raw)

    def merged(self) -> bytes:
        shape = self._own(self._schema, self._root)
        if not (_takes_objects(self._schema) and self._add_parts(shape, self._schema, depth=0)):
            raise _CannotMerge
        edits: dict[Path, Edit] = {(keyword,): None for keyword in (*COMBINATORS, "$ref", "discriminator")}
        if shape.properties:
            edits["properties",] = encode({name: Raw(shape.schema_of(name)) for name in shape.properties})
        if list(shape.required) != self._schema.get("required", []):
            edits["required",] = encode(list(shape.required))
        if shape.closed and "additionalProperties" not in self._schema:
            edits["additionalProperties",] = b"false"
        if shape.notes:
            own = self._schema.get("description")
            edits["description",] = encode("\n\n".join([str(own), *shape.notes] if own else shape.notes))
        return self._root.patch(edits)

    def _own(self, schema: Schema, node: Node) -> _Shape:
        self._budget -= len(node.raw)
        if self._budget < 0:
            raise _CannotMerge
        return _Shape(
            {name: [node["properties"][name].raw] for name in mapping(schema.get("properties"))},
            {str(name): None for name in sequence(schema.get("required"))},
            closed=schema.get("additionalProperties") is False,
        )

    def _add_parts(self, shape: _Shape, schema: Schema, depth: int) -> bool:
        """Whether any object can fit them."""
        parts = sequence(schema.get("allOf"))
        for part in [resolve(self._schema, schema["$ref"]), *parts] if "$ref" in schema else parts:
            if (other := self._shape(part, depth + 1)) is None:
                return False
            shape.add(other)
        for keyword in _HEADINGS:
            if keyword in schema:
                shapes = (self._shape(branch, depth + 1) for branch in sequence(schema[keyword]))
                if not (forms := [form for form in shapes if form]):
                    return False
                shape.add(_either(forms, keyword, shape))
        return True

    def _shape(self, schema: object, depth: int) -> _Shape | None:
        """None if no object fits, as with the `null` of an optional union."""
        if schema is True:
            return _Shape()
        if schema is not False and (id(schema) not in self._positions or depth > _MAX_DEPTH):
            raise _CannotMerge  # a reference that leads nowhere, or round in a circle
        if not (isinstance(schema, dict) and _takes_objects(schema)):
            return None
        node = self._root.at(self._positions[id(schema)].full_path())
        shape = self._own(schema, node)
        shape.notes = [str(schema[key]) for key in ("title", "description") if schema.get(key)]
        said = {*_MERGED, *_SAYS_NOTHING}
        if isinstance(schema.get("additionalProperties"), bool):
            said.add("additionalProperties")
        if further := {key: Raw(node[key].raw) for key in schema if key not in said}:
            shape.notes.append(_FURTHER + json_text(encode(further)))
        shape.closed = shape.closed and "patternProperties" not in schema
        return shape if self._add_parts(shape, schema, depth) else None


def _with_branches_defined(raw: bytes) -> bytes:
    """A pointer may lead into a branch, which is about to go. Such a branch is copied to `$defs`."""
    schema = msgspec.json.decode(raw)
    found = walk(schema)
    references = [position for position in found if isinstance(position.schema.get("$ref"), str)]
    if references and any("$id" in position.schema for position in found[1:]):
        raise _CannotMerge  # it changes what a reference means
    defined = mapping(schema.get("$defs"))
    names: dict[Path, str] = {}
    edits: dict[Path, Edit] = {}
    for position in references:
        match position.schema["$ref"].split("/"):
            case ["#", keyword, index, *rest] if keyword in COMBINATORS:
                if resolve(schema, f"#/{keyword}/{index}") is None:
                    raise _CannotMerge
                name = f"{keyword}_{int(index)}"
                while name in defined:
                    name += "_"
                names[keyword, int(index)] = name
                edits[(*position.full_path(), "$ref")] = encode("/".join(["#", "$defs", name, *rest]))
    if not names:
        return raw
    node = Node(Node(raw).patch(edits))
    copies: dict[Path, Edit] = {(name,): node.at(path).raw for path, name in names.items()}
    return node.patch({("$defs",): (node["$defs"] if defined else Node(b"{}")).patch(copies)})


@remembered
def as_one_object(raw: bytes) -> bytes:
    """The schema with no combinator at its root. One that cannot be merged stays as it is."""
    try:
        return _Merger(_with_branches_defined(raw)).merged()
    except _CannotMerge:
        return raw
