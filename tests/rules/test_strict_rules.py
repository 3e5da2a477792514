import pytest

from tests.support.advice import closed, on_tools
from toolmend.rules.helpers import examples as ex

STRING = {"type": "string"}


def strict(schema, name="get_weather"):
    return ex.tool(name, strict=True, input_schema=schema)


def on_pattern(pattern):
    return on_tools("strict-pattern", strict(closed(city={**STRING, "pattern": pattern})))


@pytest.mark.parametrize(
    ("feature", "patterns"),
    [
        ("backreference", [r"(a)\1", r"(?<x>a)\k<x>", r"(?P<x>a)(?P=x)"]),
        ("lookaround", ["(?=a)", "(?!a)b", "(?<=a)b", "(?<!a)b", r"\\(?=a)"]),
        ("word boundary", [r"\bx", r"x\B", r"\\\b", r"[a\]]\b"]),
        (
            "range of over",
            ["a{1,5000}", "a{1000}", "a{300,}", "((a{1,20})b){1,20}", "a{1," + "9" * 5000 + "}"],
        ),
        ("unmatched", ["(a", "a)", "[a", "a\\", "(" * 5000, "[" * 50000]),
        ("nothing to repeat", ["*a", "(+)", "a|{2}"]),
        ("backwards", ["a{5,2}"]),
    ],
)
def test_unsupported_regex_features(feature, patterns):
    for pattern in patterns:
        [finding] = on_pattern(pattern)
        assert feature in finding.problem, pattern
        assert finding.path == "tools.0.input_schema.properties.city.pattern"


def test_patterns_that_only_look_unsupported():
    patterns = [
        *(
            r"\\b",
            r"[\b]",
            r"[(?=]",
            r"\(?=",
            r"\\1",
            r"[\1]",
            r"a\{1,5000\}",
            "[{1,5000}]",
            r"\0",
            "[^]",
            "a{,",
        ),
        *(
            r"(?<year>\d{4})-(?:\d{2})",
            r"^\p{L}+\P{Script=Greek}$",
            r"\u{1000}",
            "a+?b*?c??",
            "(?i)a",
            "(?i:a|)",
        ),
        *(r"^[a-z0-9-]{1,255}$", r"^(\d{1,3}\.){3}\d{1,3}$", "a{200}b{200}", ""),
    ]
    assert [pattern for pattern in patterns if on_pattern(pattern)] == []


def test_only_strict_tools_are_held_to_it():
    loose = ex.tool(input_schema={"type": "object", "properties": {"a": {"pattern": r"\b", "minimum": 1}}})
    assert on_tools(None, loose) == []


def test_names_and_data_are_not_keywords():
    data = {"minimum": 1, "pattern": r"\b", "type": "object", "$ref": "#"}
    schema = closed(
        minimum=STRING, pattern=STRING, properties=closed(oneOf=STRING), a={**STRING, "default": data}
    )
    assert on_tools(None, strict(schema)) == []


def test_the_supported_subset_passes():
    schema = closed(
        a={"type": "array", "items": {"$ref": "#/$defs/a~1b"}, "minItems": 1},
        b={"anyOf": [{"$ref": "#/$defs/a~1b"}, {"type": "null"}], "title": "B"},
        c={"type": "string", "format": "uuid"},
        d={"enum": ["a", 1, None]},
    )
    assert on_tools(None, strict({**schema, "$defs": {"a/b": closed(x=STRING)}})) == []


@pytest.mark.parametrize(
    ("schema", "place"),
    [
        ({"type": "number", "minimum": 0}, ".minimum"),
        ({"type": "array", "items": {"anyOf": [{"multipleOf": 2}]}}, ".items.anyOf.0.multipleOf"),
        ({"type": "array", "minItems": 2}, ".minItems"),
        ({**STRING, "maxLength": 9}, ".maxLength"),
        ({**STRING, "format": "regex"}, ".format"),
        ({**STRING, "nullable": True}, ".nullable"),
        ({"enum": [{}]}, ".enum"),
        ({"oneOf": [STRING]}, ".oneOf"),
        ({"allOf": [{"$ref": "#/properties/b"}]}, ".allOf"),
        ({"$ref": "other.json"}, ".$ref"),
        ({"$ref": "#"}, ".$ref"),
        ({"type": "array", "items": {"$ref": "#/properties/a"}}, ".items.$ref"),
        ({"type": ["object", "null"]}, ""),
        ({"type": "object", "additionalProperties": STRING}, ""),
    ],
)
def test_unsupported_schemas(schema, place):
    [finding] = on_tools("strict-schema", strict(closed(a=schema, b=STRING)))
    assert finding.path == f"tools.0.input_schema.properties.a{place}"


def test_recursion_through_several_definitions():
    definitions = {"a": closed(b={"$ref": "#/$defs/b"}), "b": closed(a={"$ref": "#/$defs/a"})}
    [finding] = on_tools("strict-schema", strict({**closed(a={"$ref": "#/$defs/a"}), "$defs": definitions}))
    assert "recursive" in finding.problem


@pytest.mark.parametrize(
    ("limit", "schema", "per_tool"),
    [
        (20, closed(), 1),
        (24, {**closed(a=STRING, b=STRING), "required": []}, 2),
        (16, closed(a={"type": ["string", "null"]}, b={"anyOf": [STRING, {"type": "null"}]}), 2),
    ],
)
def test_limits_are_totals_over_the_request(limit, schema, per_tool):
    tools = [strict(schema, f"tool_{number}") for number in range(limit // per_tool + 1)]
    assert on_tools("strict-schema", *tools[:-1], ex.tool()) == []
    [finding] = on_tools("strict-schema", *tools)
    assert f"allows {limit} " in finding.problem and f"has {limit + per_tool}." in finding.problem
