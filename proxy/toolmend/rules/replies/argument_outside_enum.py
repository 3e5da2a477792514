from __future__ import annotations

from toolmend.rules.base import Kind, Rule
from toolmend.rules.helpers import examples as ex
from toolmend.rules.helpers.validation import Flaw, on_input

RULE = Rule(
    name="argument-outside-enum",
    kind=Kind.ADVICE,
    summary="An argument in the reply is not one of its enum's values.",
    why="Without strict mode Claude may send a synonym, another spelling or a value that the list lacks.",
    cure="Set `strict: true` on the tool, or show the values in `input_examples`.",
    example=ex.request(
        tools=[
            ex.tool(input_schema={"type": "object", "properties": {"city": {"enum": ["Lisbon", "Porto"]}}})
        ]
    ),
    example_call=ex.call(input={"city": "Lisboa"}),
    check_call=on_input(Flaw.ENUM),
)
