"""Names the kind of a 400 that the API gave, so that it can be counted without keeping its text."""

from __future__ import annotations

from toolmend.rules.catalogue import RULES
from toolmend.rules.error_kinds import ERROR_KINDS

_LONGEST_READ = 2000
# Where several rules share a wording, the one that the wording describes.
_PREFERRED = ("missing-result", "duplicate-id")


def kind_of_error(message: str, code: str | None) -> str:
    """A name in the catalogue, or else the API's own error code."""
    head = message[:_LONGEST_READ]
    for kind in ERROR_KINDS:
        if any(text in head for text in kind.api_errors):
            return kind.name
    matches = [
        (len(text), name in _PREFERRED, name)
        for name, rule in RULES.items()
        for text in rule.api_errors
        if text in head
    ]
    return max(matches)[2] if matches else code or "unknown"
