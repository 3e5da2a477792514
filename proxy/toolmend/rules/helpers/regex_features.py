"""Parses a schema's regular expression, in ECMAScript syntax, for what strict mode cannot compile."""

from __future__ import annotations

import re
from collections.abc import Iterator

# The API's limit is not published. Lengths of names, keys and hashes stay under this one.
LARGEST_REPEAT = 256

_TOKEN = re.compile(
    r"""
      (?P<backreference> \\[1-9] | \\k<[^<>\\]*> | \(\?P=\w*\) )
    | (?P<boundary> \\[bB] )
    | (?P<atom> \\[pPux]\{[^{}\\]*\} | \\. | \[(?:[^\]\\]|\\.)*+\] | \(\?[a-zA-Z-]+\) )
    | (?P<lookaround> \(\?<?[=!] )
    | (?P<open> \((?:\?(?:P?<[\w$]+>|[a-zA-Z-]*:|>))? )
    | (?P<close> \) )
    | (?P<repeat> (?:[*+?] | \{(?P<least>[0-9]+)(?:,(?P<most>[0-9]*))?\}) [?+]? )
    | (?P<alternative> \| )
    | (?P<unfinished> [\[\\] )
    | (?P<literal> . )
    """,
    re.VERBOSE | re.DOTALL,
)
LARGE_RANGE = f"a range of over {LARGEST_REPEAT} repeats"
_FEATURES = {"backreference": "a backreference", "boundary": "a word boundary", "lookaround": "lookaround"}


def _count(digits: str | None) -> int:
    return int((digits or "").lstrip("0")[:12] or 0)


def _features(pattern: str) -> Iterator[str]:
    # Nested counts multiply. Per open group: the largest product so far. `last` is the latest item's.
    groups = [1]
    last: int | None = None
    for token in _TOKEN.finditer(pattern):
        kind = token.lastgroup or ""
        if kind in _FEATURES:
            yield _FEATURES[kind]
        if kind in ("open", "lookaround"):
            groups.append(1)
            last = None
        elif kind == "alternative":
            last = None
        elif kind == "unfinished" or (kind == "close" and len(groups) == 1):
            yield "an unmatched bracket or backslash"
            return
        elif kind == "close":
            last = groups.pop()
            groups[-1] = max(groups[-1], last)
        elif kind != "repeat":
            last = 1
        elif last is None:
            yield "a quantifier with nothing to repeat"
        else:
            least, most = _count(token["least"]), _count(token["most"])
            if token["most"] and most < least:
                yield "a range that runs backwards"
            copies = min(last * max(least, most, 1), LARGEST_REPEAT + 1)
            if copies > LARGEST_REPEAT:
                yield LARGE_RANGE
            groups[-1], last = max(groups[-1], copies), None
    if len(groups) > 1:
        yield "an unmatched bracket or backslash"


def unsupported_features(pattern: str) -> list[str]:
    return list(dict.fromkeys(_features(pattern)))
