"""What differs between two policies, and which differences reach the history that is forwarded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import msgspec

from toolmend.policy.snapshot import Policy
from toolmend.rules.content import instruction_in_result
from toolmend.wire.splice import Path, dotted


def _settings(value: Any, path: Path = ()) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _settings(inner, (*path, key))
    else:
        for item in value if isinstance(value, list | tuple) and value else [value]:
            yield dotted(path), msgspec.json.format(msgspec.json.encode(item), indent=0).decode()


def changed_settings(old: Policy, new: Policy) -> list[str]:
    """Lines that start with `-` or `+`. A setting at its default is not shown."""
    before, after = (dict.fromkeys(_settings(msgspec.to_builtins(each.file))) for each in (old, new))
    changes = [("-", *each) for each in before if each not in after]
    changes += [("+", *each) for each in after if each not in before]
    return [f"{sign} {key}: {value}" for sign, key, value in sorted(changes, key=lambda change: change[1])]


def _edits(policy: Policy) -> dict[str, object]:
    """Each way in which a policy edits history, with all that decides how."""
    if not policy.enforcing:
        return {}
    edits: dict[str, object] = {
        f"the repair of {rule.name}": True
        for rule, action in policy.actions.items()
        if action == "fix" and rule is not instruction_in_result.RULE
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


def changed_history(old: Policy, new: Policy) -> dict[str, list[str]]:
    """For each group of callers whose forwarded history can change, the edits that differ."""
    owners = [
        {key.lower(): name for name, team in each.file.teams.items() for key in team.keys}
        for each in (old, new)
    ]
    # Callers go by key, and a key can join a team, leave one or move.
    moves = {(owners[0].get(key), owners[1].get(key)) for key in owners[0] | owners[1]}
    moves |= {(name, name) for name in old.file.teams if name in new.file.teams}
    changed = {}
    for was, now in [(None, None), *sorted(moves, key=str)]:
        before, after = _edits(old.for_team(was)), _edits(new.for_team(now))
        if differing := [edit for edit in before | after if before.get(edit) != after.get(edit)]:
            who = f"team {now}" if now else "callers in no team"
            changed[
                who if was == now else f"keys that move from {was or 'no team'} to {now or 'no team'}"
            ] = differing
    return changed
