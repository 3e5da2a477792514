"""What one of the policy's controls makes of a request."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from toolmend.policy.schema import Done
from toolmend.wire.splice import Path


class Breach(NamedTuple):
    rule: str
    action: Done  # if the policy is enforced
    path: Path
    problem: str  # with its cure


@dataclass
class Ruling:
    breaches: list[Breach] = field(default_factory=list)
    body: bytes | None = None  # the request with every `fix` made
