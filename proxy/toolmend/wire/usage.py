"""How many tokens a reply cost."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from toolmend.wire.reply import Reply

BYTES_PER_TOKEN = 4

_COUNTED = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_DELTA_FRAMING = 115  # the bytes of a delta event round its text


def tokens_in(usage: Mapping[str, Any]) -> int:
    """`iterations` has work that the totals leave out, such as a compaction or an advisor's."""

    def total(counts: object) -> int:
        return sum(
            n for key in _COUNTED if isinstance(counts, Mapping) and isinstance(n := counts.get(key), int)
        )

    iterations = usage.get("iterations")
    return max(total(usage), sum(map(total, iterations)) if isinstance(iterations, list) else 0)


def tokens_of(reply: Reply) -> int:
    """A stream that was cut never gave its final count, so its output is estimated from what came."""
    if reply.stop_reason is not None:
        return tokens_in(reply.usage)
    text = reply.delta_bytes - reply.deltas * _DELTA_FRAMING
    return tokens_in(reply.usage) + max(reply.deltas, text // BYTES_PER_TOKEN)
