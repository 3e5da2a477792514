"""One request, from findings to a decision: forward it as it is, forward it repaired, or refuse it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from toolmend.engine.enforcement import Enforcement
from toolmend.engine.findings import Finding, finding, withdrawn
from toolmend.engine.plan import NoFaithfulRepair, Plan
from toolmend.engine.repair import repair
from toolmend.policy.schema import Done
from toolmend.policy.snapshot import Policy
from toolmend.rules import instruction_in_result, lone_surrogate
from toolmend.rules.base import Context, Fault, Kind, Rule
from toolmend.wire.errors import Refusal, TooDeep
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
    enforcement = Enforcement(request, policy, prefix, verdict.crashes)
    if policy.enforcing and not enforcement.denials:
        verdict.refusal = _mend(verdict, policy, found, prefix)
        if not verdict.refusal:
            forwarded = enforcement.apply(verdict.forwarded)
            verdict.changed = verdict.changed or forwarded is not verdict.forwarded
            verdict.forwarded = forwarded
    verdict.findings += enforcement.findings
    if denials := enforcement.denials:
        verdict.refusal = refusal_for(403, denials)
    if verdict.refusal:
        verdict.forwarded, verdict.changed = request, False
        _withdraw_fixes(verdict)
    return verdict


def _mend(verdict: Verdict, policy: Policy, found: list[Decided], prefix: Path) -> Refusal | None:
    if not any(action == "reject" for _, _, action in found):
        if refusal := _thread_refusal(verdict.request, policy):
            return refusal
        _repair(verdict, policy, found, prefix)
    rejected = [each for each in verdict.findings if each.action == "reject"]
    return refusal_for(400, rejected) if rejected else None


def refusal_for(status: int, rejected: list[Finding], retry_after: int | None = None) -> Refusal:
    shown = " ".join(f"[{each.rule}] {each.path}: {each.message}" for each in rejected[:_SHOWN_IN_REFUSAL])
    more = len(rejected) - _SHOWN_IN_REFUSAL
    return Refusal(status, f"{shown} ({more} more.)" if more > 0 else shown, retry_after=retry_after)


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
    """A thread hides its tools, its calls, which tool gave a result, and whether a server call is pending."""
    if request.continues_thread and policy.judges_calls:
        # It would also keep a call that we block, and then demand a result for it.
        return _no_thread(
            "[thread-needs-history] thread: The policy's rules on tools need the whole history."
        )
    if not (request.continues_thread and request.history.results):
        return None
    declared = (
        policy.proofs.sources and policy.actions.get(instruction_in_result.RULE, "observe") != "observe"
    )
    if not (declared or instruction_in_result.signed_results(request, policy.proofs)):
        return None
    return _no_thread("[instruction-in-result] thread: Moving instructions needs the whole history.")


def _no_thread(why: str) -> Refusal:
    return Refusal(400, f"{why} Send it without `thread`.", code="thread_unsupported_request")


def _repair(verdict: Verdict, policy: Policy, found: list[Decided], prefix: Path) -> None:
    request = verdict.request
    fix = [(rule, fault) for rule, fault, action in found if action == "fix"]
    try:
        if not fix and not instruction_in_result.signed_results(request, policy.proofs):
            return
        leave = [(rule, fault) for rule, fault, action in found if action == "observe"]
        plan = Plan(request, policy.proofs, fix, [*leave, *_switched_off(request, policy)])
        repaired = repair(plan)
        if repaired is not request:
            _check_again(repaired, policy, fix)
    except NoFaithfulRepair as failure:
        verdict.findings.append(finding(failure.rule, "reject", failure.fault, prefix))
    except (RecursionError, TooDeep):
        raise TooDeep from None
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
    verdict.findings = withdrawn(verdict.findings)
