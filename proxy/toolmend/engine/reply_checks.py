"""Advice on the calls in a reply."""

from __future__ import annotations

from collections.abc import Iterator

from toolmend.engine.findings import Finding, finding
from toolmend.policy.snapshot import Policy
from toolmend.rules.base import Fault
from toolmend.wire.reply import Call
from toolmend.wire.tools import Tools


def check_calls(calls: list[Call], tools: Tools, policy: Policy) -> Iterator[Finding]:
    """`tools` is every tool on offer, the history's additions included. The reply is never changed."""
    for call in calls:
        if call.type != "tool_use" or not call.whole:
            continue
        for rule in policy.actions:
            for problem in rule.check_call(call, tools) if rule.check_call else ():
                yield finding(rule, "observe", Fault(("reply", "content", call.index), problem))
