from __future__ import annotations

from toolmend.rules.base import Kind, Rule
from toolmend.rules.helpers import examples as ex

_CUT_SHORT = {"type": "thinking", "thinking": "", "signature": "stand-in:00"}

RULE = Rule(
    name="refused-thinking",
    kind=Kind.RESCUE,
    summary="The API refused a thinking block's signature.",
    why="The signature was cut, came from another provider or account, or is bound to a history that the "
    "application has since trimmed.",
    repair="Only under `thinking_mismatch: drop_block`: the block is removed, with the later ones like it.",
    cure="Resend thinking exactly as it came, and leave it out when a conversation changes provider.",
    example=ex.request(ex.assistant(_CUT_SHORT, ex.call()), ex.user(ex.result())),
    example_policy={"thinking_mismatch": "drop_block"},
)
