"""What a path means. Every spelling of a route is that route, so none escapes review."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias
from urllib.parse import quote, unquote

# "batch" creates one; "batches" lists, reads or cancels them.
RouteKind: TypeAlias = Literal["messages", "count_tokens", "batch", "batches", "batch_results", "other"]

_APP = re.compile(r"/+app/([^/]+)(/.*)?", re.DOTALL)
_PLAIN = re.compile(r"[^%?#\x00-\x1f\x7f]*")
_MAX_APP = 64
_POSTED: dict[tuple[str, ...], RouteKind] = {
    ("v1", "messages"): "messages",
    ("v1", "messages", "count_tokens"): "count_tokens",
    ("v1", "messages", "batches"): "batch",
}


class Route(NamedTuple):
    kind: RouteKind
    path: str  # decoded and normalised: the form to judge and to record
    target: str  # as it goes to the upstream
    app: str | None

    @property
    def plain(self) -> bool:
        """Whether a server that decoded the path once more would still find the same route."""
        return _PLAIN.fullmatch(self.path) is not None


def _segments(path: str) -> tuple[list[str], bool]:
    """The segments as any server might read them, and whether reaching them took a dot segment."""
    segments: list[str] = []
    dotted = False
    for segment in re.split(r"[/\\]", unquote(path)):
        segment = segment.partition(";")[0].strip()
        if segment in (".", ".."):
            dotted = True
            if segment == ".." and segments:
                segments.pop()
        elif segment:
            segments.append(segment)
    return segments, dotted


@lru_cache(256)
def read_route(method: str, raw_path: str) -> Route:
    app = None
    if labelled := _APP.fullmatch(raw_path):
        app, raw_path = unquote(labelled[1])[:_MAX_APP], labelled[2] or "/"
    segments, dotted = _segments(raw_path)
    if segments[:1] and segments[0].lower() == "messages":
        segments.insert(0, "v1")  # the Vercel AI SDK expects the base URL to end in /v1
    folded = tuple(segment.lower() for segment in segments)
    kind: RouteKind = "other"
    if method == "POST" and folded in _POSTED:
        kind, segments = _POSTED[folded], list(folded)
    elif folded[:3] == ("v1", "messages", "batches"):
        kind = "batch_results" if folded[4:] == ("results",) else "batches"
    path = "/" + "/".join(segments)
    as_sent = not dotted and folded[:2] != ("v1", "messages") and raw_path.startswith("/")
    return Route(kind, path, raw_path if as_sent else quote(path), app)
