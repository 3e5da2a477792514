"""The policy's controls on a request, in order. They run whether or not a repair succeeded."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from toolmend.engine import binding, tool_removal
from toolmend.engine.control import Breach, Ruling
from toolmend.engine.denials import deny_batch_history, deny_mcp_hosts, deny_models
from toolmend.engine.findings import Finding
from toolmend.engine.secrets import find_secrets
from toolmend.policy.snapshot import Policy
from toolmend.wire.request import Request
from toolmend.wire.splice import Path, dotted


class _Control(NamedTuple):
    name: str
    rule: Callable[[Request, Policy], Ruling]
    enforces: bool = True


def _controls(policy: Policy, *, in_batch: bool) -> list[_Control]:
    wanted = (
        (policy.models, _Control("denied-model", deny_models)),
        (policy.mcp_hosts, _Control("denied-mcp-host", deny_mcp_hosts)),
        (in_batch and policy.conditions, _Control("batch-needs-history", deny_batch_history)),
        (policy.secrets != "off", _Control("secret", find_secrets, policy.secrets != "observe")),
        (policy.tools, _Control(tool_removal.RULE, tool_removal.remove_denied_tools)),
        (policy.drops_thinking, _Control(binding.RULE, binding.drop_unbound_thinking)),
    )
    return [control for needed, control in wanted if needed]


class Enforcement:
    """Findings come from the request as it was sent. Edits are made to it as repaired, which is after
    signed instructions have been verified."""

    def __init__(self, request: Request, policy: Policy, prefix: Path, crashes: list[str]) -> None:
        self._request, self._policy, self._prefix, self._crashes = request, policy, prefix, crashes
        controls = _controls(policy, in_batch=bool(prefix))
        self._rulings = {control: self._run(control, request) for control in controls}
        self.findings = [self._finding(each) for ruling in self._rulings.values() for each in ruling.breaches]

    @property
    def denials(self) -> list[Finding]:
        return [each for each in self.findings if each.action == "reject"]

    def apply(self, repaired: Request) -> Request:
        """The request with the policy's edits. This can add to `findings`, denials included."""
        request = repaired
        for control, ruling in self._rulings.items():
            # A repair can bring to light what was not text before; our own edits cannot.
            if (
                control.enforces
                and request is not self._request
                and (ruling.body or repaired is not self._request)
            ):
                first, ruling = ruling, self._run(control, request)
                seen = {each.action for each in first.breaches}
                self.findings += [
                    self._finding(each._replace(path=("messages",)))
                    for each in ruling.breaches
                    if each.action not in seen
                ]
            if ruling.body is not None:
                request = request.rewritten(ruling.body)
        return request

    def _run(self, control: _Control, request: Request) -> Ruling:
        try:
            return control.rule(request, self._policy)
        except Exception as error:
            self._crashes.append(f"{control.name}: {type(error).__name__}")
            problem = "This check failed, so the request is unchecked. Tell whoever runs the proxy."
            return Ruling(
                [Breach(control.name, "reject", ("messages",), problem)] if control.enforces else []
            )

    def _finding(self, breach: Breach) -> Finding:
        action = breach.action if self._policy.enforcing else "observe"
        return Finding(breach.rule, action, dotted((*self._prefix, *breach.path)), breach.problem)
