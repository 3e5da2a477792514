"""Which team is calling. Only its credential says so."""

from __future__ import annotations

import os
from typing import NamedTuple

from multidict import CIMultiDict

from toolmend.policy.members import CREDENTIAL_HEADERS
from toolmend.policy.snapshot import Policy
from toolmend.settings import SetupError
from toolmend.wire.errors import Refusal

_KEY_VARIABLE = "TOOLMEND_UPSTREAM_KEY"


class Caller(NamedTuple):
    team: str | None = None
    shares_workspace: bool = False  # it goes upstream under the organisation's key
    key: str = ""  # the credential by which we know it
    user: str | None = None  # verified, by a token or by a key of their own


def upstream_key() -> str:
    key = os.environ.get(_KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{_KEY_VARIABLE} holds a character that no API key has.")
    return key


def credential_in(header: str, value: str) -> str:
    scheme, _, token = value.strip().partition(" ")
    return token.strip() if header == "authorization" and scheme.lower() == "bearer" else value.strip()


def identify(headers: CIMultiDict[str], policy: Policy, shared_key: str) -> Caller:
    """Raises `Refusal`."""
    strict = policy.file.unknown_keys == "reject"
    if not (strict or policy.file.teams):
        return Caller()
    keys = [credential_in(name, value) for name in CREDENTIAL_HEADERS for value in headers.getall(name, ())]
    known = {member: key for key in keys if key and (member := policy.members.by_key(key))}
    if len(known) > 1:
        raise Refusal(401, "[unknown-key] headers: The request has the keys of two teams. Send one.")
    if not known:
        if strict:
            raise Refusal(
                401, "[unknown-key] headers: No team has this key. Ask for one from whoever runs the proxy."
            )
        return Caller()
    member, key = known.popitem()
    return Caller(member.team, bool(shared_key), key, member.user)
