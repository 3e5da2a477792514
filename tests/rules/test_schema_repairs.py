"""Repairs of a tool's schema. The judge of meaning is a validator, in the draft that the schema was for."""

import json

import jsonschema_rs
import pytest

import toolmend
from tests.support.advice import closed
from tests.support.policies import policy
from toolmend.rules.helpers.examples import request, system, tool
from toolmend.testing.validation import refusal

STRING, NUMBER = {"type": "string"}, {"type": "number"}
VALUES = [
    *(
        None,
        True,
        0,
        1,
        1.5,
        10,
        "a",
        [],
        ["a"],
        ["a", 1],
        ["a", 1, 2],
        ["a", 1, "b"],
        [1, "a"],
        [[1]],
        [["a"]],
    ),
    *({}, {"x": 1}, {"x": "a"}, {"y": 1}, {"x": 1, "y": 1}, {"x": 1, "y": "a"}, {"items": ["a"]}),
]


def offering(schema):
    return request(tools=[tool(input_schema=schema)])


def mended(schema):
    assert refusal(offering(schema))
    review = toolmend.review(offering(schema))
    assert review.changed and not review._crashes
    assert "invalid-schema" not in {finding.rule for finding in review.findings}
    assert refusal(json.loads(review.body)) is None
    assert not toolmend.review(review.body).changed
    return json.loads(review.body)["tools"][0]["input_schema"]


def taken(validator, inputs):
    return [each for each in inputs if validator.is_valid(each)]


@pytest.mark.parametrize(
    ("draft", "value"),
    [
        ("7", {"items": [STRING, NUMBER]}),
        ("7", {"items": [STRING, NUMBER], "additionalItems": False}),
        ("7", {"items": [STRING], "additionalItems": NUMBER}),
        ("7", {"items": {"items": [NUMBER]}}),
        ("7", {"items": [STRING], "additionalItems": {"$ref": "#/properties/v/items/0"}}),
        ("7", {"items": [STRING, {"$ref": "#/properties/v/additionalItems"}], "additionalItems": NUMBER}),
        (
            "7",
            {"properties": {"items": {"items": [NUMBER]}, "x": {"$ref": "#/properties/v/properties/items"}}},
        ),
        ("7", {"items": [STRING], "dependencies": {"x": ["y"], "y": {"properties": {"y": STRING}}}}),
        ("7", {"items": {"$ref": "#word"}, "definitions": {"a": {"$id": "#word", **STRING}}}),
        ("4", {"minimum": 0, "exclusiveMinimum": True, "maximum": 10, "exclusiveMaximum": False}),
        ("4", {"anyOf": [STRING, {**NUMBER, "maximum": 10, "exclusiveMaximum": True}]}),
    ],
)
def test_an_older_draft_keeps_its_meaning(draft, value):
    schema, inputs = closed(v=value), [{"v": each} for each in VALUES]
    before = taken(getattr(jsonschema_rs, f"Draft{draft}Validator")(schema), inputs)
    assert 0 < len(before) < len(inputs)
    assert taken(jsonschema_rs.Draft202012Validator(mended(schema)), inputs) == before


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (
            {"properties": {"a": {"required": True}, "b": {"required": False}}},
            {"properties": {"a": {}, "b": {}}, "required": ["a"]},
        ),
        ({"required": None, "description": None, "default": None}, {"default": None}),
        ({"properties": [], "required": {}}, {"properties": {}}),
        ({"properties": {"a": None, "required": STRING}}, {"properties": {"a": {}, "required": STRING}}),
        ({"required": ["a", "a"]}, {"required": ["a"]}),
        ({"type": "any", "divisibleBy": 2}, {"multipleOf": 2}),
        ({"type": ["STRING", None], "examples": "a"}, {"type": ["string", "null"], "examples": ["a"]}),
        ({"$id": "#/properties/v", "const": {"items": [1]}}, {"const": {"items": [1]}}),
    ],
)
def test_other_dialects(given, wanted):
    assert mended(closed(v=given)) == closed(v=wanted)


def test_a_translated_schema_declares_its_new_draft_and_keeps_its_other_bytes():
    kept = '"b": {"default":1.10,  "const": 123456789012345678901234567890, "title": "\\u00e9"}'
    schema = '{"$schema": "http://json-schema.org/draft-04/schema#", "type": "object", "properties": {%s}}'
    written = schema % f'"a": {{"minimum": 0.50, "exclusiveMinimum": true}}, {kept}'
    body = toolmend.review(json.dumps(offering("X")).replace('"X"', written)).body.decode()
    assert kept in body and '"exclusiveMinimum": 0.50' in body and "draft/2020-12" in body


def variant(kind, **properties):
    return {**closed(kind={"const": kind}, **properties), "description": f"For a {kind}."}


CIRCLE = variant("circle", radius={**NUMBER, "description": "In metres."})
SQUARE = variant("square", side=NUMBER, radius=STRING)
SHAPES = [{"kind": "circle", "radius": 1}, {"kind": "square", "side": 1, "radius": "none"}]
UNIONS = {
    "inline": {"oneOf": [CIRCLE, SQUARE]},
    "referred to": {
        "$defs": {"C": CIRCLE, "S": SQUARE},
        "oneOf": [{"$ref": "#/$defs/C"}, {"$ref": "#/$defs/S"}],
        "discriminator": {"propertyName": "kind"},
    },
    "nested and optional": {"anyOf": [{"type": "null"}, {"allOf": [CIRCLE]}, {"oneOf": [SQUARE]}]},
    "pointing into a branch": {
        "anyOf": [CIRCLE, variant("square", side={"$ref": "#/anyOf/0/properties/radius"}, radius=STRING)]
    },
    "in an older draft": {"anyOf": [CIRCLE, {**SQUARE, "type": "OBJECT", "title": None}]},
    "beside properties": {"type": "object", "properties": {"kind": STRING}, "oneOf": [CIRCLE, SQUARE]},
}


@pytest.mark.parametrize("name", UNIONS)
def test_a_union_takes_what_each_branch_took_and_keeps_every_description(name):
    schema = mended(UNIONS[name])
    wrong = [{}, {"kind": "line"}, {"kind": "square", "side": "a"}, {"kind": "circle", "colour": 1}]
    assert taken(jsonschema_rs.Draft202012Validator(schema), SHAPES + wrong) == SHAPES
    assert list(schema["properties"]) == ["kind", "radius", "side"]
    assert schema["required"] == ["kind", "radius"]
    assert "In metres." in json.dumps(schema["properties"]["radius"])
    assert '- kind = "circle", radius\n  For a circle.\n- kind = "square", side' in schema["description"]


def test_an_intersection_demands_all_that_its_parts_did():
    parts = [
        {"properties": {"x": NUMBER}, "required": ["x"]},
        {"properties": {"x": {"minimum": 1}, "y": NUMBER}, "required": ["y"]},
    ]
    schema, inputs = (
        {"allOf": parts},
        [each for each in VALUES if isinstance(each, dict)] + [{"x": 0, "y": 0}],
    )
    assert taken(jsonschema_rs.Draft202012Validator(mended(schema)), inputs) == [{"x": 1, "y": 1}]


def test_one_branch_does_not_narrow_a_shared_property_for_the_others():
    branches = [{"properties": {"x": {"const": "a"}}}, {"required": ["y"]}]
    schema = mended({"properties": {"x": STRING, "y": STRING}, "anyOf": branches})
    assert jsonschema_rs.Draft202012Validator(schema).is_valid({"x": "b", "y": "c"})


def test_what_a_merge_cannot_enforce_is_described():
    condition = {"if": {"required": ["a"]}, "then": {"required": ["b"], "description": "Both or none."}}
    schema = mended({"type": "object", "description": "Mine.", "allOf": [condition]})
    assert schema["description"] == f"Mine.\n\nIt must also fit this schema: {json.dumps(condition)}"


@pytest.mark.parametrize("schema", [{}, {"type": None}, {"type": ["object", "null"]}, {"type": "OBJECT"}])
def test_the_type_is_set(schema):
    assert mended(schema) == {"type": "object"}


DOUBLING = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(30)} | {"d30": {}}


@pytest.mark.parametrize(
    "schema",
    [
        {"anyOf": [STRING, NUMBER]},
        {"anyOf": [{"$ref": "https://example.com/other.json"}, CIRCLE]},
        {"anyOf": [{"$ref": "#"}, CIRCLE]},
        {"allOf": [{"$ref": "#/$defs/d0"}], "$defs": DOUBLING},
        {"properties": {"a": {"items": [{"type": "int"}]}}},
    ],
)
def test_what_cannot_be_repaired_faithfully_is_reported_and_forwarded(schema):
    review = toolmend.review(offering({"type": "object", **schema}))
    assert not (review.changed or review.refusal or review._crashes)
    assert "invalid-schema" in {finding.rule for finding in review.findings}


def test_a_tool_that_a_message_adds_is_repaired_too():
    added = {"type": "tool_definition", "definition": tool("late", input_schema=UNIONS["inline"])}
    body = json.loads(toolmend.review(request(system({"type": "tool_addition", "tool": added}))).body)
    assert body["messages"][1]["content"][0]["tool"]["definition"]["input_schema"] == mended(UNIONS["inline"])


def test_a_refused_key_in_a_branch_gets_its_alias():
    [key] = mended({"allOf": [closed(**{"page[size]": NUMBER})]})["properties"]
    assert key != "page[size]"


def test_a_policy_that_names_the_older_rule_keeps_its_meaning():
    body = offering(UNIONS["in an older draft"])
    assert not toolmend.review(body, policy(rules={"invalid-schema": "off"})).changed
    assert "[root-union]" in toolmend.review(body, policy(rules={"invalid-schema": "reject"})).refusal.message
    observing = policy(teams={"a": {"rules": {"unsigned-thinking": "observe", "invalid-schema": "observe"}}})
    assert not toolmend.review(body, observing.for_team("a")).changed
