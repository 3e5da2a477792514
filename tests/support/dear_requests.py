"""Requests that cost the most for their size."""

import json
from functools import partial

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


def result_of(item, size):
    return _body(*_turn([_call(1)], [_result(1, _many(item, size))]))


def arguments_of(item, size):
    return _body(*_turn([_call(1, rows=_many(item, size))], [_result(1, "Done.")]))


def blocks_of(item, size):
    return _body({"role": "user", "content": _many(item, size)})


def schema_of(item, size):
    return _body(tools=[_TOOL | {"input_schema": {"type": "object", "examples": _many(item, size)}}])


def calls_in_one_message(count):
    """With their results, which belong in the next."""
    blocks = [block for number in range(count) for block in (_call(number), _result(number, "Done."))]
    return _body({"role": "assistant", "content": blocks}, {"role": "user", "content": "Go on."})


def patterns(tools=38, each=15):
    def tool(number):
        fields = {f"f{n}": {"pattern": f"^[^a]{{1,{170 + n}}}{number}"} for n in range(each)}
        schema = {"type": "object", "properties": fields}
        return _TOOL | {
            "name": f"t{number}",
            "input_schema": schema,
            "input_examples": [dict.fromkeys(fields, "a")],
        }

    return _body(tools=[tool(number) for number in range(tools)])


# Each makes a body of about the size that it is given.
DEAR_REQUESTS = {
    "A result that is a list of numbers": partial(result_of, 1),
    "A result that is a list of empty objects": partial(result_of, {}),
    "Arguments that are a list of empty lists": partial(arguments_of, []),
    "A schema that holds nested empty lists": partial(schema_of, [[[[]]]]),
    "Calls and their results, all in one message": lambda size: calls_in_one_message(size // 132),
    "Empty objects as blocks": partial(blocks_of, {}),
    "Empty text blocks": partial(blocks_of, {"type": "text", "text": ""}),
    "Results with no call and no content": partial(blocks_of, {"type": "tool_result", "x": "xxxxxx"}),
    "`input_examples`, and 570 patterns": lambda size: patterns(),
}
