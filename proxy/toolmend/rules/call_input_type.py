from __future__ import annotations

from collections.abc import Iterator

from toolmend.rules import examples as ex
from toolmend.rules.base import Context, Fault, Kind, Rule

_BRACE = ord("{")


def check(context: Context) -> Iterator[Fault]:
    for call in context.request.history.calls:
        if not call.input or memoryview(call.input)[0] != _BRACE:
            yield Fault.at(call, "This call's `input` is not an object.")


RULE = Rule(
    name="call-input-type",
    kind=Kind.REPAIR,
    summary="A call's `input` is not an object.",
    why="Other providers keep arguments as a JSON string, and PHP writes an empty object as `[]`.",
    repair="A string that holds a JSON object becomes that object, and an empty value becomes `{}`. "
    "Anything else is kept under the key `raw_input`.",
    cure="Store a call's `input` as a parsed object.",
    api_errors=("input: Input should be an object", "input: Input should be a valid dictionary"),
    example=ex.request(ex.assistant(ex.call(input='{"city": "Lisbon"}')), ex.user(ex.result())),
    check=check,
)
