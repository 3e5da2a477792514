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
    rules = [(rule, rule.check_call) for rule in policy.actions if rule.check_call]
    for call in calls:
        if call.type != "tool_use" or not call.whole:
            continue
        for rule, check_call in rules:
            for problem in check_call(call, tools):
                yield finding(rule, "observe", Fault(("reply", "content", call.index), problem))
