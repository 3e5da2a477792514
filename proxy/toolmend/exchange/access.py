"""What the policy says about a request's route and headers."""

from __future__ import annotations

from collections.abc import Iterator

from multidict import CIMultiDict

from toolmend.engine.controls import binding
from toolmend.engine.findings import Finding
from toolmend.exchange.identity import Caller
from toolmend.exchange.routes import Route
from toolmend.policy.names import Patterns, route_patterns
from toolmend.policy.schema import Done
from toolmend.policy.snapshot import Policy
from toolmend.rules.base import quoted

# These lists say what is open, so that a route that the API gains tomorrow starts closed.
_STATELESS = Patterns(["/v1/models", "/v1/models/*", "/api/hello"])
_RUNS_NO_MODEL = route_patterns(
    f"/v1/{name}" for name in ("files", "skills", "user_profiles", "organizations", "compliance", "oauth")
)
_TO_OPEN = "The policy can open it with `routes.open`."


def _betas(headers: CIMultiDict[str]) -> list[str]:
    return [
        beta for value in headers.getall("anthropic-beta", ()) for beta in value.replace(",", " ").split()
    ]


def check_access(
    route: Route, headers: CIMultiDict[str], caller: Caller, policy: Policy
) -> Iterator[Finding]:
    action: Done = "reject" if policy.enforcing else "observe"
    if policy.denied_routes.cover(route.path):
        yield Finding("denied-route", action, ("path",), "The policy denies this route.")
    stateless = route.kind in ("messages", "count_tokens") or (route.plain and _STATELESS.cover(route.path))
    if not (stateless or (route.plain and policy.opens(route.path))):
        if caller.shares_workspace:
            # Part of authentication, so it holds in observe mode too.
            problem = (
                f"Teams share one workspace, and this route could show them each other's data. {_TO_OPEN}"
            )
            yield Finding("closed-route", "reject", ("path",), problem)
        elif policy.denies and not (
            route.plain and (route.kind != "other" or _RUNS_NO_MODEL.cover(route.path))
        ):
            problem = f"This route may run a model where the policy cannot be applied. {_TO_OPEN}"
            yield Finding("closed-route", action, ("path",), problem)
    for beta in _betas(headers) if policy.betas else ():
        if not policy.betas.permits(beta):
            problem = f"The policy does not allow the beta {quoted(beta)}. Leave it out."
            yield Finding("denied-beta", action, ("headers", "anthropic-beta"), problem)


def add_needed_betas(headers: CIMultiDict[str], findings: list[Finding]) -> None:
    if any(each.rule == binding.RULE and each.action == "fix" for each in findings):
        headers["anthropic-beta"] = ",".join(dict.fromkeys([*_betas(headers), binding.BETA]))
