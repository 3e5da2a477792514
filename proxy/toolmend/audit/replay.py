"""What a candidate policy would do with requests that were saved or stored."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from cachetools import LRUCache

from toolmend.audit.content import Content, read_content
from toolmend.audit.search import Stored
from toolmend.engine.body import BodyKind, review_body
from toolmend.engine.calls import called_in, judge_calls
from toolmend.engine.findings import Finding
from toolmend.engine.review import Verdict
from toolmend.policy.snapshot import Policy
from toolmend.rules.catalog import RULES
from toolmend.telemetry.record import Record
from toolmend.wire.blocks import NULL
from toolmend.wire.reply import Call

_EXAMPLES = 3
_REMEMBERED_CONVERSATIONS = 10_000
# These depend on the route, the headers, or secrets that were redacted before storage.
_NOT_REPLAYED = ("denied-route", "closed-route", "denied-beta", "secret")


@dataclass
class Effect:
    """One rule and action."""

    requests: int = 0
    new: int = 0  # of those, where it had not applied
    lifted: int = 0  # where it had applied, and no longer would
    examples: list[tuple[str, Finding]] = field(default_factory=list)


class Replay:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._called: LRUCache[object, list[str]] = LRUCache(_REMEMBERED_CONVERSATIONS)
        self.counts: Counter[str] = Counter()
        self.effects: dict[tuple[str, str], Effect] = {}

    def saved(self, where: str, body: bytes, kind: BodyKind, team: str | None) -> None:
        """Raises `Unreadable`, or `Refusal` past a limit."""
        findings, _ = self._review([body], kind, self._policy.for_team(team))
        self._note(where, findings, ())

    def stored(self, stored: Stored) -> None:
        record, content = stored.record, read_content(stored.content)
        policy = self._policy.for_team(record.team)
        bodies = [bytes(each) for each in content.requests if each != NULL]
        # Without the bodies, the calls so far are those on record.
        conversation = (record.team, record.conversation)
        called = self._called.get(conversation, []) if record.turn else []
        names = [name for call in record.tool_calls if not call.denied for name in {call.name, call.label}]
        self._called[conversation] = list(dict.fromkeys([*called, *names]))
        if not (bodies or content.arguments):
            self.counts["skipped"] += 1
            return
        kind: BodyKind = "count_tokens" if record.route == "count_tokens" else "messages"
        findings, verdicts = self._review(bodies, kind, policy)
        if verdicts and not verdicts[0].request.continues_thread:
            called = called_in(verdicts[0].request)
        if not any(each.refusal for each in verdicts):
            on_calls = judge_calls(_calls(record, content), policy, called)
            self.counts["denied_calls"] += sum(each.action == "reject" for each in on_calls)
            findings += on_calls
        before = [
            each
            for each in record.findings
            if each.rule not in _NOT_REPLAYED and (bodies or each.path.startswith("reply"))
        ]
        self._note(record.request_id, findings, before)

    def _review(
        self, bodies: list[bytes], kind: BodyKind, policy: Policy
    ) -> tuple[list[Finding], list[Verdict]]:
        verdicts: list[Verdict] = []

        def keep_first(verdict: Verdict) -> None:
            verdicts[:] = [verdict] if not verdicts or verdict.refusal else verdicts

        reviews = [review_body(body, policy, kind, keep_first) for body in bodies]
        refused = any(each.refusal for each in reviews)
        self.counts["replayed"] += 1
        self.counts["refused"] += refused
        self.counts["changed"] += not refused and any(each.changed for each in reviews)
        return [finding for each in reviews for finding in each.findings], verdicts

    def _note(self, where: str, findings: Iterable[Finding], before: Iterable[Finding]) -> None:
        now, then = _acted(findings), _acted(before)
        self.counts["different"] += now.keys() != then.keys()
        for key, finding in (then | now).items():
            effect = self.effects.setdefault(key, Effect())
            effect.requests += key in now
            effect.new += key not in then
            effect.lifted += key not in now
            if (key in now) != (key in then) and len(effect.examples) < _EXAMPLES:
                effect.examples.append((where, finding))


def _acted(findings: Iterable[Finding]) -> dict[tuple[str, str], Finding]:
    """Advice changes nothing, but what the policy's own rules only observe is a denial on trial."""
    kept = (each for each in findings if each.action != "observe" or each.rule not in RULES)
    return {(each.rule, each.action): each for each in reversed(list(kept))}


def _calls(record: Record, content: Content) -> list[Call]:
    return [
        Call(
            call.index,
            "server_tool_use" if call.server else "tool_use",
            call.id,
            call.name,
            call.toolset,
            bytes(arguments),
        )
        for call, arguments in zip(record.tool_calls, content.arguments, strict=False)
    ]
