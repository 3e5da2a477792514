"""A request as the model reads it. The cache and thinking signatures depend on its prefixes."""

from __future__ import annotations

import hashlib
import json
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from toolmend.testing.request import Block, Json, Request

_CHARACTERS_PER_TOKEN = 4
_MIN_CACHED_TOKENS = 512
_LOOKBACK = 20
_LIFETIMES = {"5m": 300, "1h": 3600}
# A file costs at most as much as this many characters, however many bytes it has.
_LONG_FILE = re.compile(r'("data": "[A-Za-z0-9+/]{6400})[A-Za-z0-9+/=]+"')
_ATTRIBUTION = "x-anthropic-billing-header"


class Prefix(NamedTuple):
    last: Block
    digest: str
    tokens: int


def count_tokens(value: Any) -> int:
    return len(_LONG_FILE.sub(r"\1", json.dumps(value))) // _CHARACTERS_PER_TOKEN


def _pieces(request: Request) -> Iterator[tuple[str, Block]]:
    for index, tool in enumerate(request.tools):
        if not tool.get("defer_loading"):
            yield "tool", Block(f"tools.{index}", tool)
    for index, block in enumerate(request.system):
        if index or not str(block.data.get("text")).startswith(_ATTRIBUTION):
            yield "system", block
    for turn in request.turns:
        yield from ((turn.role, block) for block in turn.blocks)


def _meaning(block: Block) -> Json:
    """The block, less what does not reach the model."""
    data = {key: value for key, value in block.data.items() if key != "cache_control" and value is not None}
    if data.get("type") == "tool_result":
        data["content"] = [_meaning(inner) for inner in block.inner]
    return data


def prefixes(
    request: Request, stays: Callable[[Block, Prefix | None], bool] = lambda block, before: True
) -> list[Prefix]:
    digest, tokens = hashlib.sha256(), 0
    found: list[Prefix] = []
    for role, block in _pieces(request):
        if not stays(block, found[-1] if found else None):
            continue
        meaning = [role, _meaning(block)]
        digest.update(json.dumps(meaning, sort_keys=True).encode())
        tokens += count_tokens(meaning)
        found.append(Prefix(block, digest.hexdigest()[:32], tokens))
    return found


class Cache:
    def __init__(self) -> None:
        self._expiry: dict[str, float] = {}

    def usage(self, request: Request, prompt: list[Prefix]) -> Json:
        """Read and write the request's breakpoints, and say where its input tokens went."""
        markers = {n: prefix.last.data.get("cache_control") for n, prefix in enumerate(prompt)}
        if prompt and request.body.get("cache_control"):
            markers[len(prompt) - 1] = request.body["cache_control"]
        breakpoints = {
            n: "1h" if marker.get("ttl") == "1h" else "5m"
            for n, marker in markers.items()
            if marker and prompt[n].tokens >= _MIN_CACHED_TOKENS
        }
        now = time.monotonic()
        candidates = (prefix for n in breakpoints for prefix in prompt[max(0, n - _LOOKBACK) : n + 1])
        hits = (prefix.tokens for prefix in candidates if self._expiry.get(_key(request, prefix), 0) > now)
        read = cached = max(hits, default=0)
        written = dict.fromkeys(_LIFETIMES, 0)
        for n, ttl in breakpoints.items():
            self._expiry[_key(request, prompt[n])] = now + _LIFETIMES[ttl]
            written[ttl] += max(0, prompt[n].tokens - cached)
            cached = max(cached, prompt[n].tokens)
        return {
            "input_tokens": (prompt[-1].tokens if prompt else 0) - cached,
            "cache_creation_input_tokens": cached - read,
            "cache_read_input_tokens": read,
            "cache_creation": {f"ephemeral_{ttl}_input_tokens": tokens for ttl, tokens in written.items()},
        }


def _key(request: Request, prefix: Prefix) -> str:
    in_messages = prefix.last.path.startswith("messages")
    settings = ("model", "tool_choice", "thinking", "output_config") if in_messages else ("model",)
    return json.dumps([prefix.digest, *map(request.body.get, settings)])
