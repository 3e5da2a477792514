"""What to fix, worst first. `toolmend report` and the dashboard both show this."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import sqlalchemy as sa

from toolmend.audit.cures import Advice, for_diagnosis, for_rule
from toolmend.audit.schema import writers
from toolmend.audit.search import Filters, find
from toolmend.audit.totals import REPEATED_INSTRUCTION, Counts, column_text
from toolmend.audit.window import Window

_INSTRUCTION_REPEATS = 3
_ACTIONS = ("reject", "fix", "observe")


class FindingTotal(NamedTuple):
    team: str
    app: str
    rule: str
    action: str
    exchanges: int
    advice: Advice
    example: str


@dataclass
class Problem:
    team: str
    app: str
    kind: str
    tool: str
    digest: str  # of a repeated instruction
    times: int
    tokens: int
    advice: Advice
    example: str | None
    detail: str = ""  # of the example


class Report:
    """Each part is read when it is first asked for."""

    def __init__(self, connection: sa.Connection, filters: Filters) -> None:
        self._connection = connection
        self.window = Window(connection, filters)

    @cached_property
    def apps(self) -> list[tuple[str, str, Counts]]:
        found = self.window.totals("traffic", "team", "app")
        return sorted(
            ((team, app, counts) for (team, app), counts in found.items()),
            key=lambda each: (-each[2].count, each[:2]),
        )

    @cached_property
    def traffic(self) -> Counts:
        return sum((counts for _, _, counts in self.apps), Counts())

    @cached_property
    def tools(self) -> list[tuple[str, Counts]]:
        found = [(name, counts) for (name,), counts in self.window.totals("tool", "name").items()]
        return sorted(found, key=lambda each: (-each[1].failed - each[1].invalid, -each[1].count, each[0]))

    @cached_property
    def findings(self) -> list[FindingTotal]:
        found = [
            FindingTotal(team, app, rule, action, counts.count, for_rule(rule, action), counts.example)
            for (team, app, rule, action), counts in self.window.totals(
                "finding", "team", "app", "name", "detail"
            ).items()
        ]
        rank = {action: place for place, action in enumerate(_ACTIONS)}
        return sorted(found, key=lambda each: (rank.get(each.action, 0), -each.exchanges, each[:3]))

    @cached_property
    def problems(self) -> list[Problem]:
        found = []
        for (team, app, name, tool), counts in self.window.totals(
            "diagnosis", "team", "app", "name", "detail"
        ).items():
            kind, _, digest = name.partition(":")
            if kind != REPEATED_INSTRUCTION or counts.count >= _INSTRUCTION_REPEATS:
                advice = for_diagnosis(kind)
                found.append(
                    Problem(
                        team,
                        app,
                        kind,
                        tool,
                        digest,
                        counts.count,
                        counts.lost_tokens,
                        advice,
                        counts.example,
                    )
                )
        return sorted(
            found, key=lambda each: (-each.advice.severity, -each.tokens, -each.times, each.kind, each.app)
        )

    def worst(self, limit: int) -> list[Problem]:
        """With the detail of an example, which takes a look-up for each."""
        for problem in self.problems[:limit]:
            details = self._details(problem)
            problem.detail, problem.example = (details[0], problem.example) if details else ("", None)
        return self.problems[:limit]

    def _details(self, problem: Problem) -> list[str]:
        stored = find(self._connection, problem.example or "")
        if stored is None:
            return []
        record = stored.record
        instructions = record.fingerprint.instructions if record.fingerprint else []
        if any(seen == problem.digest for _, seen in instructions):
            return [f"Its hash is `{problem.digest}`. It was left in the output of `{problem.tool}`."]
        wanted = (problem.kind, problem.tool)
        return [each.detail for each in record.diagnoses if (each.kind, column_text(each.tool)) == wanted]

    @cached_property
    def lost_records(self) -> int:
        """In the store's whole life."""
        return int(self._connection.scalar(sa.select(sa.func.sum(writers.c.lost))) or 0)
