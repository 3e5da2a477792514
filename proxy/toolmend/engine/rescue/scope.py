"""Which requests a rescue could help. Every request comes here, and few go on to load the rest."""

from __future__ import annotations

from toolmend.policy.snapshot import Policy
from toolmend.rules.base import Rule
from toolmend.rules.media import media_url_gone, oversized_image, unreadable_media
from toolmend.rules.thinking import refused_thinking
from toolmend.wire.media import rounds_with_files
from toolmend.wire.request import Request

MAX_RESENDS = 3

_ON_FILES = (oversized_image.RULE, unreadable_media.RULE, media_url_gone.RULE)


def fixes(policy: Policy, rule: Rule) -> bool:
    return policy.actions.get(rule) == "fix"


def removes_thinking(policy: Policy) -> bool:
    return policy.drops_thinking and fixes(policy, refused_thinking.RULE)


def could_be_rescued(request: Request, policy: Policy) -> bool:
    if request.continues_thread:
        return False
    history = request.history
    files = rounds_with_files(history) or any(gap.notes.has_files for _, gap in history.gaps)
    thinking = history.thinking or any(gap.notes.has_thinking for _, gap in history.gaps)
    on_files = bool(files) and any(fixes(policy, rule) for rule in _ON_FILES)
    return on_files or (bool(thinking) and removes_thinking(policy))
