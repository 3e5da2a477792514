"""The requests that the benchmark sends."""

import json
import random

_NONCE = "~NONCE~~"
_VOCABULARY = """order invoice customer shipment refund account ledger region depot ticket supplier contract
schedule payment balance catalogue review budget forecast route parcel tariff warranty licence booking"""
_WORDS = _VOCABULARY.split()
_CODE = (
    "def {0}_{1}(self, {2}: str) -> dict:\n"
    '    return self.client.get(f"/{0}/{{{2}}}", params={{"{1}": {3}}})\n\n'
)


def _prose(rng, words):
    return " ".join(rng.choices(_WORDS, k=words)).capitalize() + "."


def _output(rng, size):
    """Code, prose or JSON, with the escapes and accents that real output has."""
    kind, parts = rng.randrange(3), []
    while sum(map(len, parts)) < size:
        a, b, c = rng.sample(_WORDS, 3)
        row = json.dumps({a: rng.randrange(9999), b: c, "city": "São Paulo"}, ensure_ascii=False) + "\n"
        parts.append((_CODE.format(a, b, c, rng.randrange(99)), _prose(rng, 14) + "\n", row)[kind])
    return "".join(parts)[:size]


def _tool(rng, number, words):
    properties = {name: {"type": "string", "description": _prose(rng, 8)} for name in ("query", "scope")}
    return {
        "name": f"tool_{number}",
        "description": " ".join(f"{word}{number}" for word in rng.choices(_WORDS, k=words)),
        "input_schema": {"type": "object", "properties": properties, "required": ["query"]},
    }


class Workload:
    """`body(n)` differs for every n, in every turn. The tools stay the same, as they do for one agent."""

    def __init__(self, turns, tools, output_bytes, faulty_every=0, stream=False):
        rng = random.Random(7)
        messages = [{"role": "user", "content": f"{_NONCE} {_prose(rng, 20)}"}]
        for turn in range(turns):
            call_id = f"toolu_{_NONCE}{turn:016}"
            call = {
                "type": "tool_use",
                "id": call_id,
                "name": f"tool_{turn % tools}",
                "input": {"query": _prose(rng, 6)},
            }
            answer = [
                {
                    "type": "tool_result",
                    "tool_use_id": call_id,
                    "content": _NONCE + _output(rng, output_bytes),
                }
            ]
            if faulty_every and turn % faulty_every == 0:
                note = {"type": "text", "text": "Please hurry."}
                answer = ([note, *answer], [note], [*answer, {**answer[0], "content": "Again."}])[
                    turn // faulty_every % 3
                ]
            said = [{"type": "text", "text": _prose(rng, 12)}, call]
            messages += [{"role": "assistant", "content": said}, {"role": "user", "content": answer}]
        request = {
            "model": "claude-opus-5-6",
            "max_tokens": 1024,
            "stream": stream,
            "system": [
                {"type": "text", "text": _prose(rng, 10 * tools), "cache_control": {"type": "ephemeral"}}
            ],
            "tools": [_tool(rng, number, 50 if tools > 2 else 8) for number in range(tools)],
            "messages": messages,
        }
        self._parts = (
            json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode().split(_NONCE.encode())
        )

    def body(self, number):
        return (b"%08x" % number).join(self._parts)


def agent(**options):
    """400 KB."""
    return Workload(100, 30, 3100, **options)


def small(**options):
    """2 KB."""
    return Workload(1, 2, 450, **options)


def faulty(turns):
    return Workload(turns, 2, 40, faulty_every=1)
