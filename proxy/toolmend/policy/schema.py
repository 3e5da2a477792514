"""The policy file as written. The descriptions are what editors show."""

from __future__ import annotations

from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta

from toolmend.instructions.proof import Source
from toolmend.wire.splice import Path

Mode: TypeAlias = Literal["fix", "reject", "observe"]
Done: TypeAlias = Literal["fix", "reject", "observe"]  # what was done about a finding
Action: TypeAlias = Literal["fix", "reject", "observe", "off"]
OnSecret: TypeAlias = Literal["redact", "reject", "observe", "off"]
# A name with a space, a comma or curly quotes in it would match nothing, and so deny nothing.
Globs: TypeAlias = tuple[Annotated[str, Meta(pattern="^[^\\s,;'\"\u2018-\u201f\u200b-\u200f]+$")], ...]
Count: TypeAlias = Annotated[int, Meta(ge=0, le=10**15)]


class Invalid(ValueError):
    """A value that has the right shape and still cannot be used."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(problem)
        self.path = path


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Names(Section, frozen=True):
    """Globs, in any letter case. `deny` wins, and with `allow` every other name is denied."""

    allow: Globs | None = None
    deny: Globs = ()


class DenyCall(Section, frozen=True):
    """Blocks a call to one of `tools` if the CEL condition `when` holds."""

    tools: Annotated[Globs, Meta(min_length=1)]
    when: Annotated[str, Meta(description="CEL, over `input`, `called`, `team` and `user`.")]
    reason: str = ""
    name: Annotated[str, Meta(description="Shown in findings, metrics and the dashboard.")] | None = None
    action: Annotated[
        Literal["reject", "observe"], Meta(description="`observe` records the call and lets it through.")
    ] = "reject"


class ToolRules(Names, frozen=True):
    """A denied tool is taken out of requests, and calls to it are blocked."""

    deny_calls: tuple[DenyCall, ...] = ()


class Routes(Section, frozen=True):
    """Paths, each with all below it. `open` admits a route that would be closed; `deny` wins."""

    open: Globs | None = None
    deny: Globs = ()


class Limits(Section, frozen=True):
    """For each team. Callers in no team share one allowance."""

    requests_per_minute: Count | None = None
    tokens_per_day: Count | None = None


class Audit(Section, frozen=True):
    """What the audit store keeps beyond the record. Secrets are redacted from it."""

    content: Literal["none", "arguments", "bodies"] = "none"


class Controls(Section, frozen=True, kw_only=True):
    """What both the organisation and a team can set."""

    rules: Annotated[dict[str, Action], Meta(description="What to do about each rule's findings.")] = {}
    models: Names = Names()
    betas: Names = Names()
    mcp_hosts: Names = Names()
    routes: Routes = Routes()
    tools: ToolRules = ToolRules()
    secret_patterns: Annotated[dict[str, str], Meta(description="Your own secrets: name and RE2.")] = {}
    limits: Limits = Limits()


class Team(Controls, frozen=True, kw_only=True):
    """Callers known by their keys. A team can tighten the organisation's policy, never loosen it."""

    keys: Annotated[tuple[str, ...], Meta(description="Hashes from `toolmend keys new`.")] = ()
    mode: Mode | None = None
    instructions: tuple[Source, ...] | None = None
    secrets: OnSecret | None = None


class PolicyFile(Controls, frozen=True, kw_only=True):
    """A toolmend policy."""

    version: Literal[1]
    mode: Annotated[Mode, Meta(description="`observe` changes and refuses nothing.")] = "fix"
    instructions: tuple[Source, ...] = ()
    secrets: Annotated[OnSecret, Meta(description="What to do about a secret in a request.")] = "off"
    unknown_keys: Annotated[Literal["pass", "reject"], Meta(description="For callers in no team.")] = "pass"
    thinking_mismatch: Annotated[
        Literal["error", "drop_block"],
        Meta(description="`drop_block` has the API drop thinking that a change of policy has unbound."),
    ] = "error"
    model_names: Annotated[
        dict[str, str], Meta(description="The plain name of the model behind each ARN or deployment name.")
    ] = {}
    audit: Audit = Audit()
    teams: dict[str, Team] = {}
