"""What a review says."""

from __future__ import annotations

import msgspec

from toolmend.policy.schema import Done
from toolmend.rules.base import Fault, Rule
from toolmend.rules.catalog import RULES
from toolmend.wire.splice import Path, dotted


class Finding(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """One rule at one place, and what was done about it."""

    rule: str
    action: Done
    path: str  # in the request as the client sent it; `reply.content.N` for a call in the reply
    problem: str
    digest: str | None = None  # a hash of the text concerned, where the rule keeps one

    @property
    def message(self) -> str:
        """The problem and its cure."""
        rule = RULES.get(self.rule)
        return f"{self.problem} {rule.cure}" if rule else self.problem


def finding(rule: Rule, action: Done, fault: Fault, prefix: Path = ()) -> Finding:
    return Finding(rule.name, action, dotted((*prefix, *fault.path)), fault.problem, fault.digest)


def withdrawn(findings: list[Finding]) -> list[Finding]:
    """A finding says what was done, and in the end no edit was made."""
    return [
        msgspec.structs.replace(each, action="observe") if each.action == "fix" else each for each in findings
    ]
