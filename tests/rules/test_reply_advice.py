import json

import pytest

from tests.support.advice import closed, on_call
from tests.support.upstream import message
from toolmend.rules.helpers import examples as ex

STRING, NULL = {"type": "string"}, {"type": "null"}
SHAPES = {
    "oneOf": [
        closed(kind={"const": "dot"}, size={"type": "integer"}),
        closed(kind={"const": "box"}, side=STRING),
    ]
}


def found(schema, arguments):
    return on_call([ex.tool(input_schema=schema)], arguments)


@pytest.mark.parametrize(
    ("schema", "value", "rule", "says"),
    [
        ({"type": "integer"}, "xyzzy", "wrong-argument-type", "`a` should be of type integer"),
        ({"items": closed(b=STRING)}, [{"b": 1}], "wrong-argument-type", "`a.0.b`"),
        ({"anyOf": [STRING, NULL]}, ["xyzzy"], "wrong-argument-type", "string or null"),
        ({"additionalProperties": STRING}, {"xyzzy": 1}, "wrong-argument-type", "`a.*`"),
        (SHAPES, {"kind": "dot", "size": "xyzzy"}, "wrong-argument-type", "`a.size`"),
        ({"enum": ["C", "F"]}, "xyzzy", "argument-outside-enum", "`a`"),
        ({"anyOf": [{**STRING, "enum": ["C"]}, NULL]}, "xyzzy", "argument-outside-enum", "`a`"),
        (closed(), {"units": "xyzzy"}, "invented-parameter", "`units`"),
        (closed(), {"xyzzy@example.com": 1}, "invented-parameter", "a parameter"),
        ({"properties": {"b": STRING}}, {"units": "xyzzy"}, "invented-parameter", "`units`"),
        (closed(b=STRING), {}, "invalid-argument", "required `b`"),
        ({"pattern": "^(a+)+$"}, "a" * 200 + "xyzzy", "invalid-argument", "`pattern`"),
        ({"pattern": "(?=x)", "maxLength": 2}, "xyzzy", "invalid-argument", "`maxLength`"),
    ],
)
def test_a_mismatch_is_named_and_its_value_is_not(schema, value, rule, says):
    [finding] = found(closed(a=schema), {"a": value})
    assert (finding.rule, finding.action, finding.path) == (rule, "observe", "reply.content.0")
    assert says in finding.problem and "xyzzy" not in finding.message
    assert "strict" in finding.message and "input_examples" in finding.message


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "object"}, {"any": 1}),
        ({"properties": {"b": STRING}, "additionalProperties": True}, {"any": 1}),
        ({"allOf": [{"properties": {"b": STRING}}, {"properties": {"c": STRING}}]}, {"b": "", "c": ""}),
        ({"format": "email"}, "anything"),
        ({"type": "integer"}, 10**30),
        (SHAPES, {"kind": "box", "side": "top"}),
    ],
)
def test_valid_input_draws_nothing(schema, value):
    assert found(closed(a=schema), {"a": value}) == []


def test_input_is_compared_parsed():
    schema = closed(a={"enum": ["é/"]}, b={"const": {"x": 1, "y": 2}})
    assert found(schema, rb'{ "b": {"y": 2.0, "x": 1}, "a": "\u00e9\/" }') == []
    assert [each.rule for each in found(schema, b'{"a": "')] == ["invalid-argument"]


def test_a_recursive_schema_is_followed():
    schema = closed(name=STRING, children={"type": "array", "items": {"$ref": "#"}})
    [finding] = found(schema, {"name": "a", "children": [{"name": 1, "children": []}]})
    assert "`children.0.name`" in finding.problem


def test_a_schema_that_would_take_for_ever_is_skipped():
    chain = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    assert found({**closed(a={"$ref": "#/$defs/d0"}), "$defs": {**chain, "d60": STRING}}, {"a": 1}) == []
    hidden = [*({"$ref": f"#/x/{n + 1}"} for n in range(5000)), {}]
    assert found({**closed(a={"$ref": "#/x/0"}), "x": hidden}, {}) == []


def test_other_documents_are_never_read(upstream, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(STRING))
    for reference in (f"{upstream.url}/a.json", (tmp_path / "a.json").as_uri()):
        assert found(closed(a={"$ref": reference}), {"a": 1}) == []
        assert found({**closed(a=NULL), "$schema": reference}, {"a": None}) == []
    assert upstream.requests == []


def test_unknown_tool_call():
    assert [each.rule for each in on_call([ex.tool()], {}, "other")] == ["unknown-tool-call"]
    assert on_call([], {}, "other") == []
    assert on_call([ex.tool()], {}, "other", kind="mcp_tool_use") == []
    assert on_call([ex.tool(), {"type": "browser_toolset_20260801"}], {}, toolset="browser") == []
    assert on_call([{"type": "bash_20250124", "name": "bash"}], {"command": "ls"}, "bash") == []


@pytest.mark.parametrize("stream", [False, True])
def test_the_record_has_the_advice_and_the_reply_is_unchanged(proxy, upstream, stream):
    upstream.script = lambda peer: peer.answer(message(ex.text("On it."), ex.call(input={"city": ["xyzzy"]})))
    reply = proxy.http.post("/v1/messages", json=ex.request(stream=stream))
    [finding] = proxy.record(reply)["findings"]
    assert (finding["rule"], finding["path"]) == ("wrong-argument-type", "reply.content.1")
    assert reply.status_code == 200 and "xyzzy" not in proxy.stdout
    assert stream or reply.json()["content"][1]["input"] == {"city": ["xyzzy"]}
