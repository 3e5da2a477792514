"""What differs between two policies, and which differences reach the history that is forwarded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec

from toolmend.policy.snapshot import Policy, orders_in
from toolmend.rules.content import instruction_in_result
from toolmend.wire.splice import Path, dotted


def _settings(value: Any, path: Path = ()) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:  # an empty one shows, as it can set a default aside
        for key, inner in value.items():
            yield from _settings(inner, (*path, key))
    else:
        for item in value if isinstance(value, list | tuple) and value else [value]:
            if path[-1:] == ("deny_calls",) and isinstance(item, dict) and "name" in item:
                # Key by key, since a named rule is often long and changed in one place.
                keys = {key: each for key, each in item.items() if key != "name"}
                yield from _settings(keys, (*path, item["name"]))
            else:
                yield dotted(path), msgspec.json.format(msgspec.json.encode(item), indent=0).decode()


def _differences(old: Any, new: Any) -> list[tuple[str, str, str]]:
    before, after = dict.fromkeys(_settings(old)), dict.fromkeys(_settings(new))
    removed = [("-", *each) for each in before if each not in after]
    return removed + [("+", *each) for each in after if each not in before]


def _lines(changes: list[tuple[str, str, str]]) -> list[str]:
    return [f"{sign} {key}: {value}" for sign, key, value in sorted(changes, key=lambda change: change[1])]


def changed_documents(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """As `changed_settings`, for policies as the audit store keeps them."""
    return _lines(_differences(old, new))


def changed_settings(old: Policy, new: Policy) -> list[str]:
    """Lines that start with `-` or `+`. A setting at its default is not shown."""
    changes = _differences(msgspec.to_builtins(old.file), msgspec.to_builtins(new.file))
    for key, was in orders_in(old.file).items():
        now = orders_in(new.file)[key]
        if [name for name in was if name in now] != [name for name in now if name in was]:
            changes += [
                ("-", f"the order of {key}", ", ".join(was)),
                ("+", f"the order of {key}", ", ".join(now)),
            ]
    return _lines(changes)


def _edits(policy: Policy) -> dict[str, object]:
    """Each way in which a policy edits history, with all that decides how."""
    if not policy.enforcing:
        return {}
    edits: dict[str, object] = {
        f"the repair of {rule.name}": True
        for rule, action in policy.actions.items()
        if action == "fix" and not rule.on_replies and rule is not instruction_in_result.RULE
    }
    moves = policy.actions.get(instruction_in_result.RULE) == "fix"
    edits["moved instructions"] = (moves, policy.proofs.sources if moves else ())
    edits["repairs that depend on a mapped model"] = policy.file.model_names
    if policy.tools:
        lists = (policy.tools.denied, *policy.tools.allowed)
        edits["removed tools"] = [{glob.lower() for glob in each.globs} for each in lists]
    if policy.secrets == "redact":
        edits["redaction"] = policy.secret_patterns
    return edits


def _moves(old: dict[str, str], new: dict[str, str]) -> set[tuple[str | None, str | None]]:
    return {(old.get(each), new.get(each)) for each in old | new if old.get(each) != new.get(each)}


def changed_history(old: Policy, new: Policy) -> dict[str, list[str]]:
    """For each group of callers whose forwarded history can change, the edits that differ."""
    # Callers go by key or group, and either can join a team, leave one or move.
    moves = {
        "keys": _moves(old.members.teams_of_keys(), new.members.teams_of_keys()),
        # A token in no team is refused, so it has no history.
        "groups": {
            move for move in _moves(old.members.teams_of_groups(), new.members.teams_of_groups()) if all(move)
        },
    }
    staying = [None, *sorted(name for name in old.file.teams if name in new.file.teams)]
    callers = {f"team {name}" if name else "callers in no team": (name, name) for name in staying}
    for what, pairs in moves.items():
        for was, now in sorted(pairs, key=str):
            callers[f"{what} that move from {was or 'no team'} to {now or 'no team'}"] = (was, now)
    changed = {}
    for who, (was, now) in callers.items():
        before, after = _edits(old.for_team(was)), _edits(new.for_team(now))
        if differing := [edit for edit in before | after if before.get(edit) != after.get(edit)]:
            changed[who] = differing
    return changed
