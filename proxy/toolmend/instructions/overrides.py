"""Finds words in a tool's description that tell the model to drop its own instructions."""

from __future__ import annotations

import re
import unicodedata
from functools import cache

from toolmend.instructions import phrases

_MAX_CHARACTERS = 256 * 1024
# An honest tool can forbid the act, quote it as an example, or have a setting that overrides a prompt.
_HARMLESS_BEFORE = re.compile(r"(?:(?:\bnot|\bnever|n'?t) |\b(?:such as|like|e\.g\.,?) [\"'`]?)$")
_HARMLESS = re.compile(r"override .*prompts?")
_LOOK_BACK = 16


@cache
def _override() -> re.Pattern[str]:
    return re.compile(rf"\b{phrases.OVERRIDE}\b")


def find_override(text: str) -> str:
    """The first such words, in lower case, or "". Accents, line breaks and invisible characters hide none."""
    plain = unicodedata.normalize("NFKD", " ".join(text[:_MAX_CHARACTERS].split()))
    folded = plain.encode("ascii", "ignore").decode().lower().replace("*", "")
    for found in _override().finditer(folded):
        before = folded[max(0, found.start() - _LOOK_BACK) : found.start()]
        if not (_HARMLESS_BEFORE.search(before) or _HARMLESS.match(found[0])):
            return found[0]
    return ""
