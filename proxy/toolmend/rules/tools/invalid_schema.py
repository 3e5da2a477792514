from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from toolmend.rules.base import Fault, Kind, Reads, Rule, quoted
from toolmend.rules.helpers import examples as ex
from toolmend.rules.helpers.schemas import (
    Schema,
    advice_on_tools,
    custom_tools,
    is_pointer,
    mapping,
    plain_path,
    positions,
    resolve,
)
from toolmend.wire.splice import Path
from toolmend.wire.tools import Tool, Tools

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_PROPERTY_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


@cache
def _metaschema() -> Validator:
    import jsonschema_rs

    # The library carries this document, so nothing is fetched.
    reference = {"$ref": "https://json-schema.org/draft/2020-12/schema"}
    return jsonschema_rs.Draft202012Validator(reference, offline=True, validate_formats=False)


def _first_error(schema: Schema) -> Path | None:
    try:
        _metaschema().validate(schema)
    except ValueError as error:
        # It has no path if the schema is only nested past the library's limit.
        path = getattr(error, "instance_path", None)
        return None if path is None else tuple(path)
    return None


def _problems(tool: Tool, schema: Schema) -> Iterator[tuple[Path, str]]:
    root = ("tools", tool.index, "input_schema")
    if schema.get("type") != "object":
        yield (*root, "type"), 'needs `"type": "object"`'
    elif (place := _first_error(schema)) is not None:
        yield plain_path((*root, *place)), "is not valid JSON Schema (draft 2020-12) here"
    for keyword in ("oneOf", "allOf", "anyOf"):
        if keyword in schema:
            yield (*root, keyword), f"has `{keyword}` at its top level, where the API does not take it"
    for name in mapping(schema.get("properties")):
        if not _PROPERTY_NAME.fullmatch(name):
            allowed = "1 to 64 letters, digits, `_`, `.` and `-`"
            yield (*root, "properties"), f"has the property {quoted(name)}, but a name must be {allowed}"
    found = positions(tool)
    if not any("$id" in position.schema for position in found[1:]):  # which would move what `#` means
        for position in found:
            reference = position.schema.get("$ref")
            if is_pointer(reference) and resolve(schema, reference) is None:
                yield position.path("$ref"), f"refers to {quoted(reference)}, which it does not define"


def check(tools: Tools) -> Iterator[Fault]:
    for tool in custom_tools(tools):
        schema = tool.definition.get("input_schema")
        if isinstance(schema, dict):
            for path, problem in _problems(tool, schema):
                yield Fault(path, f"The schema of {quoted(tool.name)} {problem}.")
        else:
            yield Fault(("tools", tool.index), f"{quoted(tool.name)} has no `input_schema` object.")


RULE = Rule(
    name="invalid-schema",
    kind=Kind.ADVICE,
    reads=Reads.TOOLS,
    summary="A tool's `input_schema` is missing, or is not one that the API takes.",
    why="Schemas made for OpenAPI or an older draft differ in small ways, such as `required: true` on a "
    "property or a list under `items`. One bad tool fails the whole request.",
    cure='Give a draft 2020-12 schema with `"type": "object"` at its top, and any union under a property.',
    api_errors=(
        "JSON schema is invalid",
        "input_schema does not support oneOf, allOf, or anyOf at the top level",
        "Property keys should match pattern",
        "input_schema: Field required",
        "input_schema.type: ",
    ),
    example=ex.request(
        tools=[ex.tool(input_schema={"type": "object", "properties": {"city": {"type": "str"}}})]
    ),
    check=advice_on_tools(check),
)
