from __future__ import annotations

from collections.abc import Iterator

from toolmend.rules.base import Context, Fault, Kind, Reads, Rule
from toolmend.rules.helpers import examples as ex
from toolmend.wire.blocks import EXCLUSIVE


def check(context: Context) -> Iterator[Fault]:
    for result in context.request.history.results:
        if result.inner and len(result.inner) > 1:
            kinds = {block.type for block in result.inner}
            exclusive = next((kind for kind in EXCLUSIVE if kind in kinds), None)
            if exclusive and len(kinds) > 1:
                yield Fault.at(result, f"This result holds `{exclusive}` blocks beside other content.")


RULE = Rule(
    name="mixed-result-content",
    kind=Kind.REPAIR,
    reads=Reads.ROUND,
    summary="A result holds `tool_reference` or `search_result` blocks beside other content.",
    why="A result with either kind of block may hold that kind only.",
    repair="The other content follows the results, in a `document` titled as tool output.",
    cure="Return only `tool_reference` blocks, or only `search_result` blocks.",
    api_errors=("cannot be mixed with other content", "all blocks must be of that type"),
    example=ex.request(
        ex.assistant(ex.call()),
        ex.user(
            ex.result(content=[ex.text("One match."), {"type": "tool_reference", "tool_name": "get_tides"}])
        ),
        tools=[ex.tool(), ex.tool("get_tides", description="List today's tides.", defer_loading=True)],
    ),
    check=check,
)
