"""Which subschemas may apply to which part of a value.

A few `$ref`s inside `anyOf` make validation exponential, and the library cannot be interrupted.
This walk takes every step that the library might, and gives up early, so it goes first.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any, TypeAlias

from toolmend.rules.helpers.schemas import (
    IN_PLACE,
    ON_ITEMS,
    ON_OTHER_MEMBERS,
    Schema,
    mapping,
    resolve,
    sequence,
)

Place: TypeAlias = tuple[str | int, ...]
_Step: TypeAlias = tuple[Any, Any, Place]  # a schema, a value, and the value's place

_MAX_DEPTH = 64
_ALLOW_OTHERS = ("additionalProperties", "unevaluatedProperties", "patternProperties")


def _in_place(root: Schema, schema: Schema) -> Iterator[object]:
    if "$ref" in schema:
        # One that cannot be followed leads back here, which ends the walk.
        target = resolve(root, schema["$ref"])
        yield schema if target is None else target
    for keyword in IN_PLACE:
        if keyword in schema:
            yield from sequence(schema[keyword]) or [schema[keyword]]
    for keyword in ("dependentSchemas", "dependencies"):
        yield from mapping(schema.get(keyword)).values()


def _next_steps(root: Schema, schema: Schema, value: object, place: Place) -> Iterator[_Step]:
    # To learn what is unevaluated, the library evaluates the rest again.
    for _ in range(2 if "unevaluatedProperties" in schema or "unevaluatedItems" in schema else 1):
        yield from ((other, value, place) for other in _in_place(root, schema))
        if isinstance(value, dict):
            declared = mapping(schema.get("properties"))
            others = [schema[keyword] for keyword in ON_OTHER_MEMBERS if keyword in schema]
            others += mapping(schema.get("patternProperties")).values()
            # Each missing member is an error to build.
            required = sequence(schema.get("required"))
            yield from ((None, None, place) for name in required if str(name) not in value)
            for name, member in value.items():
                yield declared.get(name), member, (*place, name)
                yield from ((other, member, (*place, name)) for other in others if isinstance(other, dict))
        elif isinstance(value, list):
            for index, pair in enumerate(zip(sequence(schema.get("prefixItems")), value, strict=False)):
                yield *pair, (*place, index)
            for keyword in ON_ITEMS:
                if keyword in schema:
                    yield from ((schema[keyword], item, (*place, index)) for index, item in enumerate(value))


def applicable(root: Schema, value: object, limit: int) -> list[_Step] | None:
    """None if checking this value could take more than `limit` steps."""
    steps: list[_Step] = [(root, value, ())]
    for schema, part, place in steps:
        if isinstance(schema, dict):
            steps += islice(_next_steps(root, schema, part, place), limit)
            if len(steps) > limit or len(place) > _MAX_DEPTH:
                return None
    return steps


def undeclared(steps: list[_Step]) -> Iterator[tuple[Place, str]]:
    """Members that no subschema names, in objects whose schema lists properties and is silent on others."""
    objects: dict[Place, tuple[dict[str, Any], list[Schema]]] = {}
    for schema, value, place in steps:
        if isinstance(value, dict) and isinstance(schema, dict):
            objects.setdefault(place, (value, []))[1].append(schema)
    for place, (value, schemas) in objects.items():
        if any(schema.get(keyword, False) is not False for schema in schemas for keyword in _ALLOW_OTHERS):
            continue
        # A nested object with no properties is a free-form one; a tool with none takes no parameters.
        if any(schema.get("properties") or (not place and "properties" in schema) for schema in schemas):
            for name in value:
                if not any(
                    name in mapping(schema.get("properties")) or name in sequence(schema.get("required"))
                    for schema in schemas
                ):
                    yield place, name
