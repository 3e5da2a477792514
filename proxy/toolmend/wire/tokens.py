"""Credentials that can be known by their own shape. The patterns mean the same to RE2 and to `re`."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple


class Token(NamedTuple):
    pattern: str
    hint: str  # a part that every match has
    ends_word: bool = False


def _prefixed(prefix: str, rest: str, *, ends_word: bool = False) -> Token:
    return Token(prefix + rest, prefix, ends_word)


# The names go into redacted history, so they are a stored format.
TOKENS = {
    "aws-access-key": _prefixed("A[KS]IA[A-Z0-9]{8}", "[A-Z0-9]{8}", ends_word=True),
    "google-api-key": _prefixed("AIza", r"[\w-]{35,}"),
    "google-oauth-token": _prefixed(r"ya29\.", r"[\w.-]{30,}"),
    "anthropic-key": _prefixed("sk-ant-", r"[\w-]{20,}"),
    "openai-key": Token(
        r"sk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20})",
        "sk-(?:proj|svcacct|admin)-|T3BlbkFJ",
    ),
    "github-token": _prefixed("(?:gh[pousr]_|github_pat_)", r"\w{36,}"),
    "gitlab-token": _prefixed("glpat-", r"[\w-]{20,}"),
    "slack-token": _prefixed("(?:xox[abeprs]|xapp)-[0-9]", r"[A-Za-z0-9-]{10,}"),
    "stripe-key": _prefixed("[sr]k_live_", r"[A-Za-z0-9]{16,}"),
    "npm-token": _prefixed("npm_[A-Za-z0-9]{12}", "[A-Za-z0-9]{24}", ends_word=True),
    "pypi-token": _prefixed("pypi-AgE", r"[\w-]{50,}"),
    "hugging-face-token": _prefixed("hf_[A-Za-z]{12}", "[A-Za-z]{22}", ends_word=True),
    "jwt": Token(r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}", r"\.eyJ"),
    "toolmend-key": _prefixed("tmk_", r"[\w-]{43}"),
}

_SHORTEST = 18  # a Slack token
_LONGEST = 4096  # a JWT
_KINDS = list(TOKENS)


def placeholder_text(kind: str) -> str:
    return f"[REDACTED:{kind}]"


@cache
def _any_token() -> re.Pattern[str]:
    return re.compile("|".join(f"({token.pattern})" for token in TOKENS.values()), re.ASCII)


@cache
def _any_hint() -> re.Pattern[str]:
    return re.compile("|".join(token.hint for token in TOKENS.values()))


def head_without_tokens(text: str, length: int) -> str:
    """The start of a name or a key, for a record. A token is redacted first: cut, it would not be known."""
    if len(text) < _SHORTEST or not _any_hint().search(text, 0, length + _LONGEST):
        return text[:length]
    kept, position = "", 0
    for found in _any_token().finditer(text, 0, length + _LONGEST):
        assert found.lastindex
        kept += text[position : found.start()] + placeholder_text(_KINDS[found.lastindex - 1])
        position = found.end()
    return (kept + text[position:length])[:length]
