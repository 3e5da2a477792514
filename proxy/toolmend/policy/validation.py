"""What the schema cannot check: names, patterns, conditions, and that no team loosens the policy."""

from __future__ import annotations

import re

from toolmend.policy.actions import STRICTNESS, action_for
from toolmend.policy.conditions import compile_condition
from toolmend.policy.document import unknown
from toolmend.policy.names import route_patterns
from toolmend.policy.scanner import Scanner, compile_pattern
from toolmend.policy.schema import Controls, DenyCall, Invalid, Limits, PolicyFile, Team
from toolmend.rules.base import quoted
from toolmend.rules.catalogue import RULES
from toolmend.rules.content import instruction_in_result
from toolmend.wire.server_tools import RESULT_TYPES, family
from toolmend.wire.splice import Path

_NAME = re.compile(r"\w[\w .-]{0,63}")
_HASH = re.compile(r"sha256:(?:[0-9a-f]{64}|<[^>]*>)", re.IGNORECASE)  # `<…>` is a blank, and matches no key
_TEXT_ANCHOR = re.compile(r"(?<!\\)(?:\\\\)*(?:\\[AzC]|\(\?[a-zA-Z]*-[a-zA-Z]*m)")
_NAME_RULE = "a name is up to 64 letters, digits, spaces, `.`, `_` or `-`"


def validate(file: PolicyFile) -> None:
    """Raises `Invalid`."""
    _controls(file, ())
    owners: dict[str, str] = {}
    for name, team in file.teams.items():
        path: Path = ("teams", name)
        if not _NAME.fullmatch(name):
            raise Invalid(path, _NAME_RULE)
        for index, key in enumerate(team.keys):
            # The value is never shown: it may be the key itself.
            if not _HASH.fullmatch(key):
                raise Invalid(
                    (*path, "keys", index),
                    "expected `sha256:` and 64 hex digits, as `toolmend keys new` prints",
                )
            if "<" not in key and owners.setdefault(key.lower(), name) != name:
                raise Invalid((*path, "keys", index), f"the team `{owners[key.lower()]}` has this key too")
        _controls(team, path)
        _only_tightens(team, file, path)
    _patterns_are_used(file)


def _patterns_are_used(file: PolicyFile) -> None:
    if file.secrets != "off" or file.audit.content != "none":
        return
    problem = "these do nothing while `secrets` is off; set it to `redact`, `reject` or `observe`"
    searching = {name for name, team in file.teams.items() if team.secrets not in (None, "off")}
    if file.secret_patterns and not searching:
        raise Invalid(("secret_patterns",), problem)
    for name, team in file.teams.items():
        if team.secret_patterns and name not in searching:
            raise Invalid(("teams", name, "secret_patterns"), problem)


def _controls(controls: Controls, path: Path) -> None:
    for name in controls.rules:
        if name not in RULES:
            raise Invalid((*path, "rules", name), unknown("rule", name, RULES))
    _deny_calls(controls.tools.deny_calls, (*path, "tools", "deny_calls"))
    for name, pattern in controls.secret_patterns.items():
        _secret_pattern(name, pattern, (*path, "secret_patterns", name))
    if controls.secret_patterns and not Scanner(controls.secret_patterns.items()).compiles():
        raise Invalid((*path, "secret_patterns"), "the patterns are too large to be matched together")
    for key in ("open", "deny"):
        for index, route in enumerate(getattr(controls.routes, key) or ()):
            if not route.startswith(("/", "*")):
                raise Invalid((*path, "routes", key, index), "expected a path, such as /v1/files")
    for key in ("allow", "deny"):
        for index, host in enumerate(getattr(controls.mcp_hosts, key) or ()):
            if "/" in host or host.count(":") == 1:
                raise Invalid(
                    (*path, "mcp_hosts", key, index), "expected a host name, with no scheme, port or path"
                )


def _deny_calls(rules: tuple[DenyCall, ...], path: Path) -> None:
    names: set[str] = set()
    for index, rule in enumerate(rules):
        if rule.name is not None:
            if not _NAME.fullmatch(rule.name):
                raise Invalid((*path, index, "name"), _NAME_RULE)
            if rule.name in names:
                raise Invalid((*path, index, "name"), f"an earlier rule is named {quoted(rule.name)} too")
            names.add(rule.name)
        _deny_call(rule, (*path, index))


def _deny_call(rule: DenyCall, path: Path) -> None:
    for index, glob in enumerate(rule.tools):
        # A wider glob, such as `*`, is taken to mean the tools that the application runs.
        if family(glob.rstrip("*").lower()) in RESULT_TYPES:
            raise Invalid(
                (*path, "tools", index),
                f"{quoted(glob)} is a server tool, which has run before its call is seen; use `tools.deny`",
            )
    try:
        compile_condition(rule.when)
    except ValueError as error:
        raise Invalid((*path, "when"), str(error)) from None


def _secret_pattern(name: str, pattern: str, path: Path) -> None:
    if not _NAME.fullmatch(name):
        raise Invalid(path, _NAME_RULE)
    try:
        compile_pattern(f"(?:{pattern})")
        matches_nothing = compile_pattern(pattern).search(b"")
    except ValueError as error:
        raise Invalid(path, f"this is not an RE2 pattern ({error})") from None
    if matches_nothing:
        raise Invalid(path, "the pattern matches empty text")
    if _TEXT_ANCHOR.search(pattern):
        raise Invalid(path, r"`\A`, `\z`, `\C` and `(?-m)` are not supported; `^` and `$` match at each line")


def _only_tightens(team: Team, file: PolicyFile, path: Path) -> None:
    """Allow and deny lists need no check: a name must pass the organisation's too."""

    def refuse(*place: str | int, theirs: object) -> Invalid:
        return Invalid((*path, *place), f"a team cannot loosen the organisation's policy, which has {theirs}")

    for key in ("mode", "secrets"):
        if (ours := getattr(team, key)) and STRICTNESS[ours] < STRICTNESS[getattr(file, key)]:
            raise refuse(key, theirs=f"`{getattr(file, key)}`")
    mode = "fix" if file.mode == "observe" else file.mode
    for name in team.rules:
        theirs = action_for(RULES[name], mode, file.rules)
        action = action_for(RULES[name], mode, team.rules)
        # Moving text out of a result gives it authority, so here `fix` is the loosest action.
        grants = RULES[name] is instruction_in_result.RULE and action == "fix" != theirs
        if grants or STRICTNESS[action] < STRICTNESS[theirs]:
            raise refuse("rules", name, theirs=f"`{theirs}`")
    for key in Limits.__struct_fields__:
        ours, most = getattr(team.limits, key), getattr(file.limits, key)
        if None not in (ours, most) and ours > most:
            raise refuse("limits", key, theirs=most)
    opened = route_patterns(file.routes.open or ())
    for index, route in enumerate(team.routes.open or ()):
        if not opened.cover(route):
            raise refuse("routes", "open", index, theirs="not opened this route")
    for index, source in enumerate(team.instructions or ()):
        if source not in file.instructions:
            raise refuse("instructions", index, theirs="not vouched for this text")
