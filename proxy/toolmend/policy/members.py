"""Which team a key or a token's groups belong to, and the checks on that part of the file."""

from __future__ import annotations

import hashlib
import ipaddress
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from toolmend.policy.schema import Identity, Invalid, PolicyFile
from toolmend.rules.base import quoted
from toolmend.wire.splice import Path

# boto3 sends no bearer token over plain HTTP, so its team key comes as a session token.
CREDENTIAL_HEADERS = ("x-api-key", "authorization", "api-key", "x-amz-security-token")
ANY_GROUP = "*"
BODY_LABEL = "metadata.user_id"
MAX_USER = 200

_HASH = re.compile(r"sha256:(?:[0-9a-f]{64}|<[^>]*>)", re.IGNORECASE)  # `<…>` is a blank, and matches no key
_HEADER = re.compile(r"[A-Za-z0-9_-]+")
_SECRET_HEADERS = (*CREDENTIAL_HEADERS, "cookie", "proxy-authorization")
_DISCOVERY = "/.well-known/openid-configuration"


class Member(NamedTuple):
    team: str
    user: str | None


def key_hash(key: str) -> str:
    return f"sha256:{hashlib.sha256(key.encode()).hexdigest()}"


def _group(name: str) -> str:
    """Only ASCII is folded: `str.lower` would let a look-alike, such as the Kelvin sign, pass for `k`."""
    return name.strip().encode(errors="replace").lower().decode()


class Members:
    def __init__(self, file: PolicyFile) -> None:
        self._keys = {
            key.hash.lower(): Member(name, key.user and key.user.strip())
            for name, team in file.teams.items()
            for key in team.listed_keys()
        }
        self._groups = {
            name: set(map(_group, team.groups)) for name, team in file.teams.items() if team.groups
        }

    def by_key(self, key: str) -> Member | None:
        return self._keys.get(key_hash(key))

    def by_groups(self, groups: Iterable[str]) -> str | None:
        """The first team in the file that has one of them."""
        held = {ANY_GROUP, *map(_group, groups)}
        return next((name for name, listed in self._groups.items() if listed & held), None)

    def teams_of_keys(self) -> dict[str, str]:
        return {digest: member.team for digest, member in self._keys.items()}

    def teams_of_groups(self) -> dict[str, str]:
        """For a person who is in that group alone."""
        teams: dict[str, str] = {}
        for name, listed in self._groups.items():
            teams = dict.fromkeys(listed, teams.get(ANY_GROUP, name)) | teams
        return teams


def is_user(name: str) -> bool:
    return 0 < len(name) <= MAX_USER and name.isprintable()


def is_safe_to_fetch(url: str) -> bool:
    """Whether nobody on the way could change what it gives: HTTPS, or HTTP on loopback."""
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.username is not None or parts.port == 0:
            return False
        if parts.scheme == "http":
            return parts.hostname == "localhost" or ipaddress.ip_address(parts.hostname).is_loopback
    except ValueError:
        return False
    return parts.scheme == "https"


def discovery_url(issuer: str) -> str:
    return issuer.rstrip("/") + _DISCOVERY


def validate_identity(file: PolicyFile) -> None:
    """Raises `Invalid`."""
    _identity(file.identity)
    owners: dict[str, Member] = {}
    for name, team in file.teams.items():
        for index, key in enumerate(team.listed_keys()):
            path: Path = ("teams", name, "keys", index)
            # The value is never shown: it may be the key itself.
            if not _HASH.fullmatch(key.hash):
                raise Invalid(path, "expected `sha256:` and 64 hex digits, as `toolmend keys new` prints")
            if key.user and not is_user(key.user.strip()):
                raise Invalid((*path, "user"), f"a user is up to {MAX_USER} printable characters")
            member = Member(name, key.user)
            owner = member if "<" in key.hash else owners.setdefault(key.hash.lower(), member)
            if owner.team != name:
                raise Invalid(path, f"the team `{owner.team}` has this key too")
            if owner != member:
                raise Invalid(path, "this key is listed already, for another user")


def _identity(identity: Identity) -> None:
    if oidc := identity.oidc:
        path: Path = ("identity", "oidc", "issuer")
        if not is_safe_to_fetch(oidc.issuer) or re.search(r"[\s?#]", oidc.issuer):
            raise Invalid(path, "expected an https:// URL with no query; http:// is for loopback only")
        if oidc.issuer.endswith(_DISCOVERY):
            raise Invalid(path, f"give the issuer alone, without {_DISCOVERY}")
    for index, source in enumerate(identity.label_from):
        path = ("identity", "label_from", index)
        if source.lower() in _SECRET_HEADERS:
            raise Invalid(path, f"{quoted(source)} holds a credential, which must not be recorded")
        if source.lower() != BODY_LABEL and not _HEADER.fullmatch(source):
            raise Invalid(path, f"expected a header's name or `{BODY_LABEL}`")
