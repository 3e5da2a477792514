"""The `tools` of a request. They repeat on every turn, so each distinct list is read once."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import msgspec
from blake3 import blake3
from cachetools import LRUCache, cached

from toolmend.wire.pace import pace

T = TypeVar("T")

_CACHED_BYTES = 32 * 1024 * 1024
_CONTAINER_BYTES = 256  # what an object or an array adds to its text, once decoded
_DEARER_THAN_MESSAGES = 16  # each schema is walked by many rules, and its patterns are compiled
_DEFINITIONS = msgspec.json.Decoder(list[dict[str, Any]] | None)


class Tool(msgspec.Struct, frozen=True, eq=False):
    index: int
    name: str  # "" for a toolset
    type: str  # "custom" where the request gives none
    deferred: bool
    definition: dict[str, Any]


class Tools:
    """Shared between requests: never change one."""

    def __init__(self, raw: bytes, digest: str) -> None:
        self.digest = digest
        self.size = len(raw)
        self.weight = len(raw) + _CONTAINER_BYTES * (raw.count(b"{") + raw.count(b"["))
        self.all = [
            Tool(
                index,
                name if isinstance(name := definition.get("name"), str) else "",
                str(definition.get("type") or "custom"),
                definition.get("defer_loading") is True,
                definition,
            )
            for index, definition in enumerate(_DEFINITIONS.decode(raw) or ())
        ]
        self.by_name = {tool.name: tool for tool in reversed(self.all) if tool.name}
        self._derived: dict[object, object] = {}

    def derive(self, compute: Callable[[Tools], T]) -> T:
        """`compute(self)`, worked out once for these tools. `compute` is the cache key."""
        if compute not in self._derived:
            pace()
            self._derived[compute] = compute(self)
        return cast(T, self._derived[compute])


@cached(
    LRUCache(_CACHED_BYTES, getsizeof=lambda tools: tools.weight + 1024),
    key=lambda raw, digest: digest,
    lock=threading.Lock(),
)
def _read(raw: bytes, digest: str) -> Tools:
    pace(len(raw) * _DEARER_THAN_MESSAGES)
    return Tools(raw, digest)


def read_tools(raw: msgspec.Raw) -> Tools:
    data = bytes(raw) or b"[]"
    return _read(data, blake3(data).hexdigest(16))
