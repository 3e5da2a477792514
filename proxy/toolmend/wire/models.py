"""What is known about a model from its id."""

from __future__ import annotations

import re

_ID = re.compile(r"claude-(?:(opus|sonnet|haiku|fable|mythos)-)?(\d)(?:[-.](\d)(?!\d))?(?!\d)")
# Per family: the last version known to refuse system messages, and the first known to take them.
_SYSTEM_MESSAGES = {
    "opus": ((4, 7), (4, 8)),
    "sonnet": ((4, 6), (5, 5)),
    "haiku": ((4, 5), (5, 5)),
    "fable": ((0, 0), (5, 0)),
    "mythos": ((0, 0), (5, 0)),
    None: ((3, 7), (99, 0)),  # the older ids, as in claude-3-5-sonnet
}


def takes_system_messages(model: str) -> bool | None:
    """None where the model is unknown or the evidence conflicts, as for Sonnet 5."""
    match = _ID.search(model)
    if match is None:
        return None
    last_refusing, first_taking = _SYSTEM_MESSAGES[match[1]]
    version = (int(match[2]), int(match[3] or 0))
    if version <= last_refusing:
        return False
    return True if version >= first_taking else None
