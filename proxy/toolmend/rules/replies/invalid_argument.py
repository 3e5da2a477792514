from __future__ import annotations

from toolmend.rules.base import Kind, Rule
from toolmend.rules.helpers import examples as ex
from toolmend.rules.helpers.validation import Flaw, on_input

RULE = Rule(
    name="invalid-argument",
    kind=Kind.ADVICE,
    summary="A call in the reply lacks a required parameter, or breaks another part of its schema.",
    why="Only strict mode enforces a schema, and even then not its bounds and lengths.",
    cure="Set `strict: true` or give `input_examples`, and state any bounds in the description.",
    example=ex.request(),
    example_call=ex.call(input={}),
    check_call=on_input(Flaw.OTHER),
)
