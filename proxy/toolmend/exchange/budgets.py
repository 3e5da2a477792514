"""Allowances of tokens and dollars for a day or a month: what has been used of each, and what is left."""

from __future__ import annotations

import asyncio
import calendar
import hashlib
import math
import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from toolmend.exchange.tally import Account, Tally
from toolmend.policy.schema import Allowance
from toolmend.policy.snapshot import Policy
from toolmend.telemetry.cost import Spend
from toolmend.telemetry.metrics import BUDGET, BUDGET_LEFT, BUDGET_SPENT

_DAY = 86400
_BATCH_LIFETIME = 30 * _DAY  # the API keeps results for 29
_REPORT_SECONDS = 15
_DOLLAR = 10**9  # totals are whole numbers, and a token can cost a hundredth of a millionth
_LARGEST_CHARGE = 10**6 * _DOLLAR  # so that no reply can overflow a total

_Unit = Literal["tokens", "dollars"]


class Exceeded(NamedTuple):
    limit: str
    retry_after: int


class _Budget(NamedTuple):
    unit: _Unit
    period: Literal["day", "month"]
    most: float | None
    account: Account  # it expires when the period ends
    personal: bool

    def used_up(self, total: int) -> bool:
        return self.most is not None and total >= round(
            self.most * (_DOLLAR if self.unit == "dollars" else 1)
        )

    def __str__(self) -> str:
        most = f"{self.most:,} tokens" if self.unit == "tokens" else f"${self.most:,.15g}"
        return f"{most} a {self.period}{' for each user' if self.personal else ''}"


def payer(team: str | None, user: str | None, period: object = "") -> str:
    """A person is kept as a hash that differs from one period to the next, and expires with it."""
    if user is None:
        return team or ""
    return f"{team or ''}/{hashlib.sha256(f'{team}/{period}/{user.casefold()}'.encode()).hexdigest()[:32]}"


def _budgets(policy: Policy, user: str | None) -> Iterator[_Budget]:
    """With those that have no limit, so that one which is added later finds its total."""
    now = time.time()
    day, date = int(now // _DAY), time.gmtime(now)
    days_left = calendar.monthrange(date.tm_year, date.tm_mon)[1] - date.tm_mday
    today = (day, (day + 1) * _DAY)
    this_month = (f"{date.tm_year}-{date.tm_mon:02}", (day + days_left + 1) * _DAY)
    allowances: dict[str | None, Allowance] = {None: policy.limits}
    if user and policy.limits.per_user != Allowance():
        allowances[user] = policy.limits.per_user
    for person, allowance in allowances.items():
        kinds: tuple[tuple[_Unit, Literal["day", "month"], float | None], ...] = (
            ("tokens", "day", allowance.tokens_per_day),
            ("dollars", "day", allowance.dollars_per_day),
            ("dollars", "month", allowance.dollars_per_month),
        )
        for unit, period, most in kinds:
            stamp, ends = today if period == "day" else this_month
            account = Account(f"{unit}/{payer(policy.team, person, stamp)}/{stamp}", ends)
            yield _Budget(unit, period, most, account, person is not None)


def _shown(policy: Policy) -> list[_Budget]:
    """Those that the metrics have: a team's, in dollars."""
    return [each for each in _budgets(policy, None) if each.unit == "dollars" and each.most is not None]


class Budgets:
    """Each tally has seen some or all of the spend, so the highest is the nearest to the truth."""

    def __init__(self, tallies: list[Tally]) -> None:
        self._tallies = tallies
        self._series: set[tuple[str, str]] = set()

    def _total(self, account: Account) -> int:
        return max(tally.total(account) for tally in self._tallies)

    async def _refresh(self, budgets: list[_Budget]) -> None:
        if accounts := [budget.account for budget in budgets]:
            await asyncio.gather(*(tally.refresh(accounts) for tally in self._tallies))

    async def exceeded(self, policy: Policy, user: str | None) -> Exceeded | None:
        """Of those that are used up, the one that is renewed last."""
        budgets = [budget for budget in _budgets(policy, user) if budget.most is not None]
        await self._refresh(budgets)
        used_up = (budget for budget in budgets if budget.used_up(self._total(budget.account)))
        last = max(used_up, key=lambda budget: budget.account.expires, default=None)
        return last and Exceeded(str(last), max(math.ceil(last.account.expires - time.time()), 1))

    def charge(self, policy: Policy, user: str | None, spend: Spend) -> None:
        amounts = _amounts(spend)
        for tally in self._tallies:
            tally.add({budget.account: amounts[budget.unit] for budget in _budgets(policy, user)})
        self._show(policy)

    async def new_in_batch(self, team: str | None, batch: str, spend: Spend) -> Spend:
        """A batch's results can be fetched many times, whole or in part, and count once."""
        expires, new = int(time.time()) + _BATCH_LIFETIME, {}
        for unit, amount in _amounts(spend).items():
            account = Account(
                f"{'batch' if unit == 'tokens' else 'batch-dollars'}/{team or ''}/{batch}", expires
            )
            new[unit] = min(await asyncio.gather(*(each.raise_to(account, amount) for each in self._tallies)))
        return Spend(new["tokens"], new["dollars"] / _DOLLAR)

    async def report(self, policy: Policy) -> None:
        """Keeps the metrics true through other replicas' spending and the turn of a period."""
        for labels in self._series:
            for gauge in (BUDGET, BUDGET_SPENT, BUDGET_LEFT):
                gauge.labels(*labels).set(math.nan)  # with several workers, a series cannot be removed
        self._series.clear()
        teams = [team for team in policy.for_every_team() if _shown(team)]
        while teams:
            await self._refresh([budget for team in teams for budget in _shown(team)])
            for team in teams:
                self._show(team)
            await asyncio.sleep(_REPORT_SECONDS)

    def _show(self, policy: Policy) -> None:
        for budget in _shown(policy):
            labels, most = (policy.team or "", budget.period), budget.most or 0
            spent = self._total(budget.account) / _DOLLAR
            self._series.add(labels)
            for gauge, value in ((BUDGET, most), (BUDGET_SPENT, spent), (BUDGET_LEFT, max(most - spent, 0))):
                gauge.labels(*labels).set(value)

    async def close(self) -> None:
        await asyncio.gather(*(tally.close() for tally in self._tallies))


def _amounts(spend: Spend) -> dict[_Unit, int]:
    return {"tokens": spend.tokens, "dollars": min(round(spend.dollars * _DOLLAR), _LARGEST_CHARGE)}
