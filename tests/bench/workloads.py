"""The requests that the benchmark sends."""

import base64
import io
import json
import random

from PIL import Image

FIVE_FAULTS = range(5, 75, 15)
FOR_BEDROCK = {"model": None, "stream": None, "anthropic_version": "bedrock-2023-05-31"}

_NONCE = "~NONCE~~"
_VOCABULARY = """order invoice customer shipment refund account ledger region depot ticket supplier contract
schedule payment balance catalogue review budget forecast route parcel tariff warranty licence booking"""
_MARKER = {"type": "ephemeral"}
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


def _screenshot(rng):
    picture = io.BytesIO()
    Image.frombytes("L", (200, 190), rng.randbytes(200 * 190)).save(picture, "PNG")
    data = base64.b64encode(picture.getvalue()).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def _json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _turn(rng, number, tools, output, fault):
    call_id = f"toolu_{_NONCE}{number:016}"
    call = {
        "type": "tool_use",
        "id": call_id,
        "name": f"tool_{number % tools}",
        "input": {"query": _prose(rng, 6)},
    }
    answer = [{"type": "tool_result", "tool_use_id": call_id, "content": output}]
    if fault is not None:
        note = {"type": "text", "text": "Please hurry."}
        answer = ([note, *answer], [note], [*answer, {**answer[0], "content": "Again."}])[fault % 3]
    said = [{"type": "text", "text": _prose(rng, 12)}, call]
    return _json({"role": "assistant", "content": said}) + b"," + _json({"role": "user", "content": answer})


class Workload:
    """`body(n)` differs for every n, in every turn. The tools stay the same, as they do for one agent."""

    def __init__(self, turns, tools, output_bytes, faulty=(), screenshots=False, **fields):
        rng = random.Random(7)
        settings = {"model": "claude-opus-5-6", "max_tokens": 1024, "stream": False} | fields
        request = {
            **{key: value for key, value in settings.items() if value is not None},
            "system": [{"type": "text", "text": _prose(rng, 10 * tools), "cache_control": _MARKER}],
            "tools": [_tool(rng, number, 50 if tools > 2 else 8) for number in range(tools)],
            "messages": [{"role": "user", "content": f"{_NONCE} {_prose(rng, 20)}"}],
        }
        self._first = turns
        self._pieces = [_json(request).removesuffix(b"]}")]
        faults = {number: position for position, number in enumerate(faulty)}
        for number in range(turns):
            output = _NONCE + _output(rng, output_bytes)
            if screenshots:
                output = [{"type": "text", "text": output}, _screenshot(rng)]
            self._pieces.append(_turn(rng, number, tools, output, faults.get(number)))
        self._parts = (b",".join(self._pieces) + b"]}").split(_NONCE.encode())

    def body(self, number):
        return (b"%08x" % number).join(self._parts)

    def bodies(self, number):
        """The requests of conversation `number`."""
        return [self.body(number)]

    def next_call(self, number, position):
        """The id of the call that answers a request, by which the audit store links it with the next."""
        return f"toolu_{number:08x}{self._first + position:016}"


class Growing(Workload):
    """Each request has one turn more than the last, and a cache marker that has moved to its last block."""

    def __init__(self, first, last, *arguments, **options):
        super().__init__(last, *arguments, **options)
        self._first = first

    def bodies(self, number):
        pieces = [piece.replace(_NONCE.encode(), b"%08x" % number) for piece in self._pieces]
        ending = b',"cache_control":%s}]}]}' % _json(_MARKER)
        for turns in range(self._first, len(pieces)):
            yield b",".join([*pieces[:turns], pieces[turns].removesuffix(b"}]}") + ending])


def agent(**options):
    """400 KB."""
    return Workload(100, 30, 3100, **options)


def growing(**options):
    """From 300 to 500 KB."""
    return Growing(75, 125, 30, 3100, **options)


def screenshots():
    """From 1.6 to 3.6 MB."""
    return Growing(30, 70, 30, 100, screenshots=True)


def small(**options):
    """2 KB."""
    return Workload(1, 2, 450, **options)


def faulty(turns):
    return Workload(turns, 2, 40, faulty=range(turns))
