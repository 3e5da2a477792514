"""Requests that cost the most for their size."""

import json

_TWO_MEGABYTES = 2 * 2**20
_TOOL = {"name": "look", "description": "Looks something up.", "input_schema": {"type": "object"}}


def _body(*messages, tools=(_TOOL,)):
    opening = {"role": "user", "content": "Go."}
    request = {"model": "claude-opus-5-6", "max_tokens": 64, "tools": tools, "messages": [opening, *messages]}
    return json.dumps(request, separators=(",", ":")).encode()


def _call(number, **arguments):
    return {"type": "tool_use", "id": f"toolu_{number}", "name": "look", "input": arguments}


def _result(number, content):
    return {"type": "tool_result", "tool_use_id": f"toolu_{number}", "content": content}


def _turn(calls, results):
    return {"role": "assistant", "content": calls}, {"role": "user", "content": results}


def _many(item, size):
    return [item] * (size // len(json.dumps(item, separators=(",", ":")) + ","))


def result_of(item, size=_TWO_MEGABYTES):
    return _body(*_turn([_call(1)], [_result(1, _many(item, size))]))


def arguments_of(item, size=_TWO_MEGABYTES):
    return _body(*_turn([_call(1, rows=_many(item, size))], [_result(1, "Done.")]))


def blocks_of(item, size=_TWO_MEGABYTES):
    return _body({"role": "user", "content": _many(item, size)})


def schema_of(item, size=_TWO_MEGABYTES):
    return _body(tools=[_TOOL | {"input_schema": {"type": "object", "examples": _many(item, size)}}])


def calls_in_one_message(count=4000):
    """With their results, which belong in the next."""
    blocks = [block for number in range(count) for block in (_call(number), _result(number, "Done."))]
    return _body({"role": "assistant", "content": blocks}, {"role": "user", "content": "Go on."})


def patterns(tools=19, each=30):
    def tool(number):
        fields = {f"f{n}": {"pattern": f"^\\w{{1,{9 + n}}}{number}$"} for n in range(each)}
        schema = {"type": "object", "properties": fields}
        return _TOOL | {
            "name": f"t{number}",
            "input_schema": schema,
            "input_examples": [dict.fromkeys(fields, "a")],
        }

    return _body(tools=[tool(number) for number in range(tools)])


DEAR_REQUESTS = {
    "A result that is a list of numbers": lambda: result_of(1),
    "A result that is a list of empty objects": lambda: result_of({}),
    "Arguments that are a list of empty lists": lambda: arguments_of([]),
    "A schema that holds a list of empty lists": lambda: schema_of([]),
    "Empty text blocks": lambda: blocks_of({"type": "text", "text": ""}),
    "A result that is a list of accented words": lambda: result_of("é"),
    "Results with nothing but a `type`": lambda: blocks_of({"type": "tool_result", "x": "x" * 13}),
    "Empty objects as blocks": lambda: blocks_of({}),
    "4,000 calls and their results in one message": calls_in_one_message,
    "`input_examples`, and 570 patterns": patterns,
}
