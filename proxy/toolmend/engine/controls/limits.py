"""What is said of a limit that is reached."""

from __future__ import annotations

from toolmend.engine.findings import Finding
from toolmend.policy.allowances import Exceeded
from toolmend.policy.snapshot import Policy

RULE = "limit"

_RENEWED = {"minute": "", "day": ", at midnight UTC", "month": ", on the first of the month"}


def limit_finding(exceeded: Exceeded, policy: Policy) -> Finding:
    problem = f"The limit of {exceeded.limit} is reached."
    if exceeded.retry_after:
        problem += f" Try again in {exceeded.retry_after} seconds{_RENEWED[exceeded.limit.period]}."
    return Finding(RULE, "reject" if policy.enforcing else "observe", ("team",), problem)
