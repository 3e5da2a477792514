from __future__ import annotations

from collections.abc import Iterator

from toolmend.rules.base import Context, Fault, Kind, Reads, Rule
from toolmend.rules.helpers import examples as ex

_LONGEST_EMPTY = len(b"null")


def check(context: Context) -> Iterator[Fault]:
    for block in context.request.history.thinking:
        signature = block.signature
        if (
            block.type == "thinking"
            and len(signature) <= _LONGEST_EMPTY
            and bytes(signature) in (b"", b'""', b"null")
        ):
            yield Fault.at(block, "This thinking block has no signature.")


RULE = Rule(
    name="unsigned-thinking",
    kind=Kind.ADVICE,
    reads=Reads.ROUND,
    summary="A thinking block has no signature.",
    why="The API verifies every thinking block. The signature is lost when a stream's `signature_delta` is "
    "ignored, and absent when the reasoning came from another provider.",
    cure="Store and resend each thinking block exactly as it came, and leave out other providers' reasoning.",
    api_errors=("thinking.signature: Field required",),
    example=ex.request(
        ex.assistant({"type": "thinking", "thinking": "I need the weather."}, ex.call()), ex.user(ex.result())
    ),
    check=check,
)
