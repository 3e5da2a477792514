"""A policy made ready for use."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Iterable

import msgspec
from blake3 import blake3

from toolmend.instructions.proof import Proofs, keys_from_environment
from toolmend.policy.actions import action_for
from toolmend.policy.conditions import Condition
from toolmend.policy.names import NameList, route_patterns
from toolmend.policy.scanner import Scanner
from toolmend.policy.schema import Controls, Done, Limits, PolicyFile, Team
from toolmend.policy.storage import without_secrets
from toolmend.rules.base import Rule
from toolmend.rules.catalogue import RULES
from toolmend.wire.models import plain_name


def key_hash(key: str) -> str:
    return f"sha256:{hashlib.sha256(key.encode()).hexdigest()}"


def _lowest(limits: Iterable[int | None]) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)


class Policy:
    """What `load_policy` returns. It never changes: a reload makes a new one."""

    def __init__(
        self, file: PolicyFile | None = None, _parent: Policy | None = None, _team: str = ""
    ) -> None:
        self.file = file = file or PolicyFile(version=1)
        self.team = _team or None
        self.user: str | None = None
        self._organisation: Policy = _parent or self
        self._teams: dict[str, Policy] = {}
        self._owners: dict[str, str] = (
            _parent._owners
            if _parent
            else {key.lower(): name for name, team in file.teams.items() for key in team.keys}
        )
        self.digest: str = (
            _parent.digest
            if _parent
            else blake3(msgspec.json.encode(file, order="deterministic")).hexdigest(8)
        )
        team = file.teams.get(_team) or Team()
        layers: tuple[Controls, ...] = (file, team)

        self.mode = team.mode or file.mode
        self.enforcing = self.mode != "observe"
        self.proofs: Proofs = Proofs(
            _parent.proofs.keys if _parent else keys_from_environment(),
            file.instructions if team.instructions is None else team.instructions,
        )
        chosen = file.rules | team.rules
        self.actions: dict[Rule, Done] = {
            rule: action
            for rule in RULES.values()
            if (action := action_for(rule, self.mode, chosen)) != "off"
        }
        self.off = [rule for rule in RULES.values() if rule not in self.actions]

        self.models = NameList(layer.models for layer in layers)
        self._model_names = {key.strip().lower(): plain_name(name) for key, name in file.model_names.items()}
        self.betas = NameList(layer.betas for layer in layers)
        self.mcp_hosts = NameList(layer.mcp_hosts for layer in layers)
        self.tools = NameList(layer.tools for layer in layers)
        self.conditions = [Condition(rule) for layer in layers for rule in layer.tools.deny_calls]
        self.denied_routes = route_patterns(path for layer in layers for path in layer.routes.deny)
        self._open_routes = [route_patterns(file.routes.open or ())]
        self._open_routes += [] if team.routes.open is None else [route_patterns(team.routes.open)]
        self.secrets = team.secrets or file.secrets
        self.secret_patterns = [item for layer in layers for item in layer.secret_patterns.items()]
        self.scanner = Scanner(self.secret_patterns)
        self.limits = Limits(
            _lowest(layer.limits.requests_per_minute for layer in layers),
            _lowest(layer.limits.tokens_per_day for layer in layers),
        )
        self.drops_thinking = file.thinking_mismatch == "drop_block"
        self.audit_content = file.audit.content

        self.limited = self.limits != Limits()
        self.reads_calls = bool(self.tools or self.conditions)
        self.judges_calls = bool(self.tools) or any(condition.blocks for condition in self.conditions)
        self.denies = (
            any((self.models, self.betas, self.mcp_hosts, self.denied_routes.globs))
            or self.judges_calls
            or self.limited
            or self.secrets in ("redact", "reject")
        )
        # Whether anything is denied in earnest, so that what we cannot read must be refused.
        self.restricts = self.denies and self.enforcing

    def for_team(self, name: str | None) -> Policy:
        """The policy as that team has tightened it. For no team or an unknown one, the organisation's."""
        organisation = self._organisation
        if name is None or name not in self.file.teams:
            return organisation
        if name not in organisation._teams:
            organisation._teams[name] = Policy(self.file, organisation, name)
        return organisation._teams[name]

    def for_user(self, user: str | None) -> Policy:
        """The same policy, whose conditions see this user. Give it only one who has been verified."""
        if not user or not any("user" in condition.reads for condition in self.conditions):
            return self
        personal = copy.copy(self)
        personal.user = user
        return personal

    def team_of(self, key: str) -> str | None:
        return self._owners.get(key_hash(key))

    def model_named(self, model_id: str) -> str:
        """The plain name of a model, by any platform's id for it."""
        return self._model_names.get(model_id.strip().lower()) or plain_name(model_id)

    def opens(self, path: str) -> bool:
        return all(routes.cover(path) for routes in self._open_routes)

    def for_storage(self, document: bytes) -> bytes:
        """JSON or SSE bytes with every known secret redacted, whatever `secrets` is set to."""
        return without_secrets(document, self.scanner)
