"""The policy file as written."""

from __future__ import annotations

from typing import Literal, TypeAlias

import msgspec

from toolmend.rules.proof import Source

Mode: TypeAlias = Literal["fix", "reject", "observe"]
Done: TypeAlias = Literal["fix", "reject", "observe"]  # what was done about a finding
Action: TypeAlias = Literal["fix", "reject", "observe", "off"]


class Audit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    content: Literal["none", "arguments", "bodies"] = "none"


class PolicyFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: Literal[1]
    mode: Mode = "fix"
    rules: dict[str, Action] = {}
    instructions: tuple[Source, ...] = ()
    audit: Audit = Audit()
