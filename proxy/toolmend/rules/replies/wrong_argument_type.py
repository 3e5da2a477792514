from __future__ import annotations

from toolmend.rules.base import Kind, Rule
from toolmend.rules.helpers import examples as ex
from toolmend.rules.helpers.validation import Flaw, on_input

RULE = Rule(
    name="wrong-argument-type",
    kind=Kind.ADVICE,
    summary="An argument in the reply has the wrong type.",
    why="Without strict mode the schema only guides Claude, which may send a number or a list as a string.",
    cure="Set `strict: true` on the tool, or show the types in `input_examples`.",
    example=ex.request(),
    example_call=ex.call(input={"city": ["Lisbon", "Porto"]}),
    check_call=on_input(Flaw.TYPE),
)
