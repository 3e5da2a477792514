from __future__ import annotations

from toolmend.rules.base import Kind, Rule
from toolmend.rules.helpers import examples as ex
from toolmend.rules.media import samples

_BOUND_TO_A_NOTE = {"type": "thinking", "thinking": "", "signature": "stand-in:" + "0" * 32}

RULE = Rule(
    name="unbound-thinking",
    kind=Kind.RESCUE,
    summary="A rescue may have changed the history that later thinking is bound to.",
    why="Current models bind each thinking block to all that precedes it. Scaling an earlier image "
    "changes that, and so does a URL that fails on one turn and works on the next.",
    repair="`drop_block` is set, so that the API drops the thinking that no longer fits and keeps the rest. "
    "Where a request cannot have that setting, the refused thinking is removed.",
    cure="Mend the cause of the other rescue, and send files themselves in place of URLs that may fail.",
    example=ex.request(
        ex.assistant("Show me a map."),
        ex.user(samples.linked("map.png")),
        ex.assistant(_BOUND_TO_A_NOTE, "I cannot see it."),
        ex.user("Try again."),
    ),
)
