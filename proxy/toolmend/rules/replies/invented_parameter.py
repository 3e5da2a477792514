from __future__ import annotations

from toolmend.rules.base import Kind, Rule
from toolmend.rules.helpers import examples as ex
from toolmend.rules.helpers.validation import Flaw, on_input

RULE = Rule(
    name="invented-parameter",
    kind=Kind.ADVICE,
    summary="A call in the reply has a parameter that its tool does not declare.",
    why="The tool fails on it, or ignores it while Claude believes that it took effect.",
    cure="Set `strict: true` and `additionalProperties: false`, or show the shape in `input_examples`.",
    example=ex.request(),
    example_call=ex.call(input={"city": "Lisbon", "units": "metric"}),
    check_call=on_input(Flaw.INVENTED),
)
