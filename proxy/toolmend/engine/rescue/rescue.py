"""One request's rescue: each of the API's errors in, and the next request to send out."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from toolmend.engine.findings import Finding
from toolmend.engine.rescue import thinking
from toolmend.engine.rescue.complaint import Complaint, Trouble, position_of
from toolmend.engine.rescue.media import GiveUp, MediaRescue
from toolmend.engine.rescue.places import UNKNOWN
from toolmend.engine.rescue.scope import fixes, removes_thinking
from toolmend.policy.snapshot import Policy
from toolmend.rules.base import Rule
from toolmend.rules.media import media_url_gone, unreadable_media
from toolmend.rules.thinking import refused_thinking, unbound_thinking
from toolmend.wire.media import files_in, read_source
from toolmend.wire.models import binds_thinking
from toolmend.wire.request import Request
from toolmend.wire.splice import Edit, Path

_LET_DROP = "A rescue can have changed what earlier thinking is bound to, so the API may drop that thinking."
_REMOVED = "The API refused this thinking block's signature, or that of one like it before it."


class Mended(NamedTuple):
    body: bytes
    findings: list[Finding]
    needs_beta: bool = False  # that of `drop_block`


class Rescue:
    """`places` says where each block was in the client's request, if a repair changed that."""

    def __init__(
        self,
        request: Request,
        places: dict[Path, Path] | None,
        policy: Policy,
        checkpoint: Callable[[], None],
    ) -> None:
        self._request, self._policy = request, policy
        self._media = MediaRescue(checkpoint)
        self._places = places
        # By signature, since removing one thinking block moves the next.
        self._thinking_places = {
            bytes(block.signature or block.data): block.path for block in request.history.thinking
        }
        self._first_changed: int | None = None  # the earliest message in which a file was mended

    def mend(self, complaint: Complaint) -> Mended | None:
        """None if the client is to get the API's error."""
        try:
            mended = self._thinking(complaint) if complaint.about_thinking else self._files(complaint)
        except GiveUp:
            return None
        if mended is None or mended.body == self._request.body:
            return None
        self._request = self._request.rewritten(mended.body)
        return mended

    def _finding(self, rule: Rule, path: Path, problem: str) -> Finding:
        place = path if self._places is None else self._places.get(path, UNKNOWN)
        return Finding(rule.name, "fix", place, problem)

    def _files(self, complaint: Complaint) -> Mended | None:
        request = self._request
        mends = self._media.mend(request, complaint) if fixes(self._policy, complaint.rule) else []
        if not mends:
            return None
        by_place = {mend.placed.path: (complaint.rule, mend) for mend in mends}
        if self._first_changed is None and fixes(self._policy, unreadable_media.RULE):
            for mend in self._media.never_readable(request):
                by_place[mend.placed.path] = (unreadable_media.RULE, mend)
        mends = [mend for _, mend in by_place.values()]
        edits: dict[Path, Edit] = {path: edit for mend in mends for path, edit in mend.edits.items()}
        body = request.node.patch(edits)
        findings = [self._finding(rule, path, mend.problem) for path, (rule, mend) in by_place.items()]
        first = min(mend.placed.holder.message for mend in mends)
        self._first_changed = first if self._first_changed is None else min(first, self._first_changed)
        # Waiting for the API to say that thinking is unbound would cost an attempt.
        at_risk = binds_thinking(request.model) and not request.counting
        if at_risk and any(block.message > first for block in request.history.thinking):
            return self._let_drop(request.rewritten(body), findings) or Mended(body, findings)
        return Mended(body, findings)

    def _let_drop(self, request: Request, findings: list[Finding]) -> Mended | None:
        rule = unbound_thinking.RULE
        body = thinking.let_the_api_drop(request, self._policy) if fixes(self._policy, rule) else None
        if body is None:
            return None
        return Mended(body, [*findings, Finding(rule.name, "fix", ("thinking",), _LET_DROP)], needs_beta=True)

    def _thinking(self, complaint: Complaint) -> Mended | None:
        request, policy = self._request, self._policy
        unbound = complaint.trouble is Trouble.UNBOUND
        if unbound and thinking.wants_the_error(request):
            return None
        if unbound and fixes(policy, unbound_thinking.RULE) and self._may_have_unbound(complaint):
            rule = unbound_thinking.RULE
            if mended := self._let_drop(request, []):
                return mended
        elif removes_thinking(policy):
            rule = refused_thinking.RULE
        else:
            return None
        refused = thinking.refused(request, complaint)
        places = (self._thinking_places[bytes(block.signature or block.data)] for block in refused)
        findings = [self._finding(rule, place, _REMOVED) for place in places]
        return Mended(thinking.without(request, refused), findings)

    def _may_have_unbound(self, complaint: Complaint) -> bool:
        """By a change that we made now, or by an earlier turn's note for a URL that works again."""
        position = complaint.positions[0]
        if self._first_changed is not None and (self._first_changed,) < position:
            return True
        return fixes(self._policy, media_url_gone.RULE) and any(
            position_of(placed.path) < position and read_source(placed.block.source).get("type") == "url"
            for placed in files_in(self._request.history)
        )
