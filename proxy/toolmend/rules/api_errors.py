"""Names the kind of a 400 or 413 from the API, so that it can be counted without keeping its text."""

from __future__ import annotations

from collections.abc import Iterable

from toolmend.rules.base import ErrorKind
from toolmend.rules.catalogue import RULES
from toolmend.rules.error_kinds import GENERAL_KINDS, SPECIFIC_KINDS

_LONGEST_READ = 2000
# Where several rules share a wording, the one that the wording describes.
_PREFERRED = ("missing-result", "duplicate-id", "media-label")


def _first(kinds: Iterable[ErrorKind], said: str) -> str | None:
    return next((kind.name for kind in kinds if any(text in said for text in kind.api_errors)), None)


def _closest_rule(said: str) -> str | None:
    matches = [
        (len(text), name in _PREFERRED, name)
        for name, rule in RULES.items()
        for text in rule.api_errors
        if text in said
    ]
    return max(matches)[2] if matches else None


def kind_of_error(message: str, code: str | None, status: int = 400) -> str:
    """A name in the catalogue, or else the API's own error code."""
    if status == 413:
        return "request-too-large"  # the edge that says so has no fixed wording
    said = f"{code or ''} {message[:_LONGEST_READ]}"
    return (
        _first(SPECIFIC_KINDS, said)
        or _closest_rule(said)
        or _first(GENERAL_KINDS, said)
        or code
        or "unknown"
    )
