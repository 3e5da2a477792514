"""Which team is calling. Only its credential says so."""

from __future__ import annotations

import os
from typing import NamedTuple

from multidict import CIMultiDict

from toolmend.policy.snapshot import Policy
from toolmend.server.settings import SetupError
from toolmend.wire.errors import Refusal

_KEY_VARIABLE = "TOOLMEND_UPSTREAM_KEY"


class Caller(NamedTuple):
    team: str | None = None
    shares_workspace: bool = False  # it goes upstream under the organisation's key


def upstream_key() -> str:
    key = os.environ.get(_KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{_KEY_VARIABLE} holds a character that no API key has.")
    return key


def _bearer(value: str) -> str:
    scheme, _, token = value.strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else value


def identify(headers: CIMultiDict[str], policy: Policy, shared_key: str) -> Caller:
    """Also leaves in `headers` the credential that the upstream is to see. Raises `Refusal`."""
    strict = policy.file.unknown_keys == "reject"
    if not (strict or policy.file.teams):
        return Caller()
    keys = [value.strip() for value in headers.getall("x-api-key", ())]
    keys += map(_bearer, headers.getall("authorization", ()))
    known = {team: key for key in keys if key and (team := policy.team_of(key))}
    if len(known) > 1:
        raise Refusal(401, "[unknown-key] headers: The request has the keys of two teams. Send one.")
    if not known:
        if strict:
            raise Refusal(
                401, "[unknown-key] headers: No team has this key. Ask for one from whoever runs the proxy."
            )
        return Caller()
    team, key = known.popitem()
    if shared_key or strict:
        # Whichever header the API reads, no other credential rides along with the team's.
        for name, prefix in (("x-api-key", ""), ("authorization", "Bearer ")):
            if name in headers:
                headers[name] = prefix + (shared_key or key)
    return Caller(team, bool(shared_key))
