"""Tells random base64 from words, paths and hex."""

from __future__ import annotations

from string import ascii_lowercase, ascii_uppercase

_LOWER, _UPPER = ascii_lowercase.encode(), ascii_uppercase.encode()
# Each case is 41% of random base64. Fewer than 1 in 10,000 runs of 40 characters fall outside these.
_MOST_LOWER = 0.7
_LEAST_UPPER = 0.125


def looks_random(run: bytes) -> bool:
    lower, upper = (len(run) - len(run.translate(None, letters)) for letters in (_LOWER, _UPPER))
    return lower <= _MOST_LOWER * len(run) and upper >= _LEAST_UPPER * len(run)
