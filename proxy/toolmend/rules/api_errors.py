"""Names the kind of a 400 that the API gave, so that it can be counted without keeping its text."""

from __future__ import annotations

from toolmend.rules.catalog import RULES

# Refusals that no rule can foresee from the request alone, most specific first.
OTHER_KINDS = {
    "thinking-prefix-changed": ("bound to a different conversation",),
    "thinking-modified": ("blocks in the latest assistant message cannot be modified",),
    "thinking-signature": ("Invalid `signature` in `thinking`", "Invalid `data` in `redacted_thinking`"),
    "thinking-missing": ("Expected `thinking` or `redacted_thinking`",),
    "forced-tool-choice": ("when tool_choice forces tool use", 'type "tool" and "any" are not supported'),
    "prefill": ("does not support assistant message prefill", "cannot end with trailing whitespace"),
    "missing-container": ("container_id is required",),
    "encrypted-content": ("Invalid `encrypted_content`",),
    "async-result": ("needs an entry for the wait tool", "or follow an earlier result of the same call"),
    "prompt-too-long": ("prompt is too long",),
    "unknown-beta": ("for the `anthropic-beta` header",),
}

_LONGEST_READ = 2000
# Where several rules share a wording, the one that the wording describes.
_PREFERRED = ("missing-result", "duplicate-id")


def kind_of_error(message: str, code: str | None) -> str:
    """A rule's name, one of `OTHER_KINDS`, the API's own error code, or "unknown"."""
    head = message[:_LONGEST_READ]
    known = {**OTHER_KINDS, **{name: rule.api_errors for name, rule in RULES.items()}}
    matches = [
        (len(text), kind in _PREFERRED, kind)
        for kind, texts in known.items()
        for text in texts
        if text in head
    ]
    specific = [match for match in matches if match[2] in OTHER_KINDS]
    if specific:
        return specific[0][2]
    return max(matches)[2] if matches else code or "unknown"
