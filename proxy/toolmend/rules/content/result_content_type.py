from __future__ import annotations

from collections.abc import Iterator

from toolmend.rules.base import Context, Fault, Kind, Reads, Rule
from toolmend.rules.helpers import examples as ex


def check(context: Context) -> Iterator[Fault]:
    for result in context.request.history.results:
        if result.plain:
            yield Fault.at(result, "This result's `content` is neither a string nor a list of blocks.")


RULE = Rule(
    name="result-content-type",
    kind=Kind.REPAIR,
    reads=Reads.ROUND,
    summary="A result's content is an object, a number or a list of plain values.",
    why="The API takes a string or a list of content blocks, and the SDKs send anything else unchecked.",
    repair="The value becomes JSON text.",
    cure="Serialise the tool's return value, for example with `json.dumps`.",
    api_errors=("content must either be a string or a list of content blocks",),
    example=ex.request(ex.assistant(ex.call()), ex.user(ex.result(content={"celsius": 18}))),
    check=check,
)
