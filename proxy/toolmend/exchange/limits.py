"""Teams' allowances of requests and tokens, in this worker's memory or shared through Redis."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from prometheus_client import Counter

from toolmend import extras
from toolmend.engine.findings import Finding
from toolmend.policy.loading import PolicyError
from toolmend.policy.snapshot import Policy
from toolmend.settings import Settings, SetupError
from toolmend.telemetry.log import get_log
from toolmend.telemetry.registry import REGISTRY

if TYPE_CHECKING:
    from toolmend.exchange.counters import Counters

T = TypeVar("T")

_REDIS_SECONDS = 1
_PAUSE_SECONDS = 2  # before Redis is tried again, so that an outage does not slow every request

ERRORS = Counter(
    "toolmend_limiter_errors", "Times that Redis failed and a worker counted alone.", registry=REGISTRY
)


class Exceeded(NamedTuple):
    limit: str
    retry_after: int

    def finding(self, policy: Policy) -> Finding:
        problem = f"The limit of {self.limit} is reached. Try again in {self.retry_after} seconds."
        return Finding("limit", "reject" if policy.enforcing else "observe", ("team",), problem)


class Limiter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._paused_until = 0.0
        self._charging: dict[asyncio.Task[None], str] = {}
        self._shared: Counters | None = None
        if settings.redis:
            extras.require("redis", "--redis")
            from toolmend.exchange.counters import Counters

            try:
                self._shared = Counters(settings.redis)
            except ValueError:
                raise SetupError("--redis must be a redis://, rediss:// or unix:// URL.") from None

    @cached_property
    def _local(self) -> Counters:
        from toolmend.exchange.counters import Counters

        return Counters()

    def check(self, policy: Policy) -> None:
        """Raises `PolicyError` if this proxy could not keep the policy's limits."""
        limited = any(team.limited for team in policy.for_every_team())
        if limited and self._settings.workers > 1 and not self._shared:
            raise PolicyError(
                "The policy has limits, which several workers would each allow in full; "
                "give --redis, or use one worker."
            )

    async def admit(self, policy: Policy, *, spends_tokens: bool) -> Exceeded | None:
        """Counts the request, unless a limit is reached."""
        team, limits = policy.team or "", policy.limits
        if owed := [task for task, debtor in self._charging.items() if debtor == team]:
            await asyncio.wait(owed)

        async def count(counters: Counters, workers: int) -> Exceeded | None:
            most = limits.tokens_per_day if spends_tokens else None
            if most is not None and await counters.tokens_today(team) * workers >= most:
                return Exceeded(f"{most:,} tokens a day", math.ceil(-time.time() % 86400) or 1)
            most = limits.requests_per_minute
            if most is not None and (wait := await counters.take_request(team, math.ceil(most / workers))):
                return Exceeded(f"{most:,} requests a minute", wait)
            return None

        reached, exceeded = await self._in_redis(lambda counters: count(counters, 1))
        return exceeded if reached else await count(self._local, self._settings.workers)

    def charge(self, policy: Policy, tokens: int, batch: str | None = None) -> None:
        if tokens > 0:
            team = policy.team or ""
            task = asyncio.create_task(self._charge(team, tokens, batch))
            self._charging[task] = team
            task.add_done_callback(self._charging.pop)

    async def _charge(self, team: str, tokens: int, batch: str | None) -> None:
        # Locally too, so that an outage does not begin the day afresh.
        await self._local.add_tokens(team, tokens, batch)
        await self._in_redis(lambda counters: counters.add_tokens(team, tokens, batch))

    async def _in_redis(self, work: Callable[[Counters], Awaitable[T]]) -> tuple[bool, T | None]:
        if self._shared is None or time.monotonic() < self._paused_until:
            return False, None
        try:
            async with asyncio.timeout(_REDIS_SECONDS):
                return True, await work(self._shared)
        except Exception as error:
            ERRORS.inc()
            if time.monotonic() >= self._paused_until:
                get_log().error("redis_unavailable", error=type(error).__name__)  # its text can hold the URL
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
            return False, None

    async def close(self) -> None:
        if self._charging:
            await asyncio.wait(list(self._charging))
        if self._shared:
            await self._shared.close()
