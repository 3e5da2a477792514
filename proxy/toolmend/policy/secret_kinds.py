"""The secrets that toolmend knows. The names go into redacted history, so they are a stored format."""

from __future__ import annotations

from typing import NamedTuple


class SecretKind(NamedTuple):
    pattern: str  # RE2, on decoded text. If it has a group, only that is the secret.
    # What any match leaves in the JSON as sent, unless a letter, digit, `-`, `_` or `.` is escaped.
    hint: str


# An underscore, a percent-escape and a terminal's colour code all end a word too.
_START = r"(?:\b|_|%[0-9a-fA-F]{2}|\[[0-9;]*[mK])"
_END = r"(?:\b|_)"


def _token(prefix: str, rest: str, end: str = "") -> SecretKind:
    return SecretKind(f"{_START}({prefix}{rest}){end}", prefix)


_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_BETWEEN_LINES = r"(?:\s|\\+[nr]|[#>]|\d+(?:[\t:|]|→))*"  # a file is often shown with line numbers
# A body stops at the next `--`, so many headers with no end are still read once. A key may be cut short.
_KEY_BODY = rf"(?:[^-\"'`](?:[^-]|-[^-])*-----END {_LABEL}|(?:{_BETWEEN_LINES}[A-Za-z0-9+/=]{{16,}})+)"

BUILT_IN = {
    "private-key": SecretKind(f"-----BEGIN {_LABEL}{_KEY_BODY}", "-----BEGIN"),
    "aws-access-key": _token("A[KS]IA[A-Z0-9]{8}", "[A-Z0-9]{8}", _END),
    "aws-secret-key": SecretKind(
        r"(?i:secret_?access_?key|aws_?secret_?key)[\s\"'\\:=>]{1,12}([A-Za-z0-9/+]{40,})",
        "(?i:secret_?access_?key|aws_?secret_?key)",
    ),
    "azure-storage-key": SecretKind(r"AccountKey=([A-Za-z0-9/+]{86}==)", "AccountKey"),
    "google-api-key": _token("AIza", r"[\w-]{35,}"),
    "google-oauth-token": _token(r"ya29\.", r"[\w.-]{30,}"),
    "anthropic-key": _token("sk-ant-", r"[\w-]{20,}"),
    "openai-key": SecretKind(
        _START + r"(sk-(?:(?:proj|svcacct|admin)-[\w-]{40,}|[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20}))",
        "sk-(?:proj|svcacct|admin)-|T3BlbkFJ",
    ),
    "github-token": _token("(?:gh[pousr]_|github_pat_)", r"\w{36,}"),
    "gitlab-token": _token("glpat-", r"[\w-]{20,}"),
    "slack-token": _token("(?:xox[abeprs]|xapp)-[0-9]", r"[A-Za-z0-9-]{10,}"),
    "stripe-key": _token("[sr]k_live_", r"[A-Za-z0-9]{16,}"),
    "npm-token": _token("npm_[A-Za-z0-9]{12}", "[A-Za-z0-9]{24}", _END),
    "pypi-token": _token("pypi-AgE", r"[\w-]{50,}"),
    "hugging-face-token": _token("hf_[A-Za-z]{12}", "[A-Za-z]{22}", _END),
    "jwt": SecretKind(_START + r"(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,})", r"\.eyJ"),
    "toolmend-key": _token("tmk_", r"[\w-]{43}"),
}


def placeholder(name: str) -> bytes:
    return f"[REDACTED:{name}]".encode()
