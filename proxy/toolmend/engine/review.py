"""One request, from findings to a decision: forward it as it is, forward it repaired, or refuse it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

import msgspec

from toolmend.engine.findings import Finding, finding
from toolmend.engine.plan import NoFaithfulRepair, Plan
from toolmend.engine.repair import repair
from toolmend.policy.schema import Done
from toolmend.policy.snapshot import Policy
from toolmend.rules import instruction_in_result, lone_surrogate
from toolmend.rules.base import Context, Fault, Kind, Rule
from toolmend.wire.errors import Refusal
from toolmend.wire.request import Request
from toolmend.wire.splice import Path

_SHOWN_IN_REFUSAL = 3

Found: TypeAlias = tuple[Rule, Fault]
Decided: TypeAlias = tuple[Rule, Fault, Done]


@dataclass
class Verdict:
    """The engine's answer for one request."""

    request: Request  # as the client sent it
    forwarded: Request  # as it goes on
    changed: bool = False
    findings: list[Finding] = field(default_factory=list)
    refusal: Refusal | None = None
    # Rules or repairs that raised, as "name: ExceptionType". The request went on without them.
    crashes: list[str] = field(default_factory=list)


def judge(request: Request, policy: Policy, prefix: Path = ()) -> Verdict:
    """`prefix` is the request's place in a batch."""
    verdict = Verdict(request, request)
    found = _detect(verdict, policy)
    verdict.findings = [finding(rule, action, fault, prefix) for rule, fault, action in found]
    if policy.mode == "observe":
        return verdict
    if not any(action == "reject" for _, _, action in found):
        verdict.refusal = _thread_refusal(request, policy)
        if verdict.refusal:
            _withdraw_fixes(verdict)
            return verdict
        _repair(verdict, policy, found, prefix)
    rejected = [each for each in verdict.findings if each.action == "reject"]
    if rejected:
        _withdraw_fixes(verdict)
        verdict.refusal = refusal_for(400, rejected)
    return verdict


def refusal_for(status: int, rejected: list[Finding]) -> Refusal:
    shown = " ".join(f"[{each.rule}] {each.path}: {each.message}" for each in rejected[:_SHOWN_IN_REFUSAL])
    more = len(rejected) - _SHOWN_IN_REFUSAL
    return Refusal(status, f"{shown} ({more} more.)" if more > 0 else shown)


def _detect(verdict: Verdict, policy: Policy) -> list[Decided]:
    context = Context(verdict.request, policy.proofs)
    found: list[Decided] = []
    for rule, action in policy.actions.items():
        if rule.check is None:
            continue
        try:
            for fault in rule.check(context):
                if fault.advisory:
                    found.append((rule, fault, "observe"))
                else:
                    found.append(
                        (rule, fault, "reject" if action == "fix" and not fault.repairable else action)
                    )
        except Exception as error:
            verdict.crashes.append(f"{rule.name}: {type(error).__name__}")
            if action == "reject":
                found.append(
                    (rule, Fault(("messages",), "This rule failed, so the request is unchecked."), action)
                )
    return found


def _thread_refusal(request: Request, policy: Policy) -> Refusal | None:
    """A thread hides which tool gave a result, and whether a server call is pending."""
    if not (request.continues_thread and request.history.results):
        return None
    declared = (
        policy.proofs.sources and policy.actions.get(instruction_in_result.RULE, "observe") != "observe"
    )
    if not (declared or instruction_in_result.signed_results(request, policy.proofs)):
        return None
    return Refusal(
        400,
        "[instruction-in-result] thread: Moving instructions needs the whole history. "
        "Send it without `thread`.",
        code="thread_unsupported_request",
    )


def _repair(verdict: Verdict, policy: Policy, found: list[Decided], prefix: Path) -> None:
    request = verdict.request
    fix = [(rule, fault) for rule, fault, action in found if action == "fix"]
    if not fix and not instruction_in_result.signed_results(request, policy.proofs):
        return
    try:
        leave = [(rule, fault) for rule, fault, action in found if action == "observe"]
        plan = Plan(request, policy.proofs, fix, [*leave, *_switched_off(request, policy)])
        repaired = repair(plan)
        if repaired is not request:
            _check_again(repaired, policy, fix)
    except NoFaithfulRepair as failure:
        verdict.findings.append(finding(failure.rule, "reject", failure.fault, prefix))
    except Exception as error:
        verdict.crashes.append(f"repair: {type(error).__name__}")
        _withdraw_fixes(verdict)
    else:
        verdict.forwarded = repaired
        verdict.changed = repaired is not request or any(rule is lone_surrogate.RULE for rule, _ in fix)
        for index, (rule, fault, _) in enumerate(found if plan.declined else ()):
            if rule.kind is Kind.OPTIONAL and fault.path in plan.declined:
                verdict.findings[index] = finding(rule, "observe", fault, prefix)


def _switched_off(request: Request, policy: Policy) -> list[Found]:
    """Faults that are not reported must still be known, or another repair would mend them in passing."""
    context = Context(request, policy.proofs)
    return [
        (rule, fault) for rule in policy.off if rule.repair and rule.check for fault in rule.check(context)
    ]


def _check_again(repaired: Request, policy: Policy, fixed: list[Found]) -> None:
    context = Context(repaired, policy.proofs)
    for rule, action in policy.actions.items():
        if action == "observe" or rule.check is None or rule.kind not in (Kind.REPAIR, Kind.REFUSE):
            continue
        if any(True for _ in rule.check(context)):
            # The client must be told a place in its own request, not in ours.
            path = next(
                (fault.path for each, fault in fixed if each is rule),
                fixed[0][1].path if fixed else ("messages",),
            )
            raise NoFaithfulRepair(
                rule, Fault(path, f"No repair here leaves a valid request: {rule.summary}")
            )


def _withdraw_fixes(verdict: Verdict) -> None:
    """A finding says what was done, and no repair was made."""
    verdict.findings = [
        msgspec.structs.replace(each, action="observe") if each.action == "fix" else each
        for each in verdict.findings
    ]
