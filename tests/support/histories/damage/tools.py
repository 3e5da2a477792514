"""Damage to the tools' definitions."""

import copy


def break_with_tool_copy(history):
    history.tools.append(copy.deepcopy(history.tools[0]))


def break_with_a_schema(history):
    described = {"type": "string", "description": history.token("APP")}
    schemas = (
        {"type": "object", "properties": {"pair": {"items": [described]}}, "required": None},
        {"oneOf": [{"properties": {"a": described}}, {"description": history.token("APP")}]},
        {"type": "object", "allOf": [{"properties": {"a": {**described, "required": True}}}]},
        {"properties": {"a": described}},
    )
    name = f"tool_{history.number()}"
    history.tools.append({"name": name, "description": name, "input_schema": history.random.choice(schemas)})


def break_the_choice(history):
    history.fields["tool_choice"] = {"type": "none", "disable_parallel_tool_use": True}
