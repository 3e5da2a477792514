"""A policy made ready for use."""

from __future__ import annotations

import msgspec
from blake3 import blake3

from toolmend.policy.schema import Action, Done, PolicyFile
from toolmend.rules.base import Kind, Rule
from toolmend.rules.catalog import RULES
from toolmend.rules.proof import Proofs, keys_from_environment


def _action(rule: Rule, file: PolicyFile) -> Action:
    chosen = file.rules.get(rule.name)
    if chosen == "off":
        return chosen
    if file.mode == "observe":
        return "observe"
    if chosen == "fix" and not rule.repair:
        chosen = None
    if chosen:
        return chosen
    if rule.kind is Kind.REFUSE or (rule.kind is Kind.REPAIR and file.mode == "reject"):
        return "reject"
    return "fix" if rule.kind in (Kind.REPAIR, Kind.IMPROVE) else "observe"


class Policy:
    """What `load_policy` returns. It never changes: a reload makes a new one."""

    def __init__(self, file: PolicyFile | None = None) -> None:
        file = file or PolicyFile(version=1)
        self.mode = file.mode
        self.digest = blake3(msgspec.json.encode(file, order="deterministic")).hexdigest(8)
        self.proofs = Proofs(keys_from_environment(), file.instructions)
        self.actions: dict[Rule, Done] = {
            rule: action for rule in RULES.values() if (action := _action(rule, file)) != "off"
        }
        self.off = [rule for rule in RULES.values() if rule not in self.actions]
        # Whether anything is denied, so that a body we cannot read must be refused.
        self.restricts = False
        self.audit_content = file.audit.content

    def for_storage(self, document: bytes) -> bytes:
        """JSON or SSE bytes with every known secret redacted, whatever `secrets` is set to."""
        raise NotImplementedError
