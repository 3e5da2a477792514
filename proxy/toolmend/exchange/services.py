"""What the exchanges of one worker share."""

from __future__ import annotations

import asyncio

import httpx

from toolmend.engine.memory.recall import Memory
from toolmend.exchange.forwarding import Forwarder
from toolmend.exchange.identity import Callers, upstream_key
from toolmend.exchange.intake import InFlight
from toolmend.exchange.limits import Limiter
from toolmend.exchange.recording import Recording
from toolmend.exchange.reloading import PolicyWatcher
from toolmend.exchange.reviewer import Reviewer
from toolmend.policy.snapshot import Policy
from toolmend.settings import MEGABYTE, Settings
from toolmend.telemetry.notes import take_notes


class Services:
    """Making one checks the settings and raises `SetupError` or `PolicyError`; `start` begins the work."""

    def __init__(
        self,
        settings: Settings,
        policy: Policy | None = None,
        last_good: bytes | None = None,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self.settings = settings
        self.upstream_key = upstream_key()
        self.forwarder = Forwarder(settings, self.upstream_key, transport)
        self.callers = Callers(settings, self.upstream_key)
        self.recording = Recording(settings)
        self.limiter = Limiter(settings)
        self._fixed_policy = policy or Policy()
        self._check(self._fixed_policy)
        self.watcher = PolicyWatcher(settings.policy, self._check, last_good) if settings.policy else None
        self._watching: asyncio.Task[None] | None = None
        self.in_flight = InFlight(settings.max_in_flight_mb * MEGABYTE)
        self.reviewer = Reviewer()
        self.memory = Memory(take_notes)
        self.via = f"1.1 toolmend-{settings.instance}"
        self.draining = False

    def _check(self, policy: Policy) -> None:
        self.callers.check(policy)
        self.limiter.check(policy)

    def _follow(self, policy: Policy) -> None:
        self.recording.note_policy(policy)
        self.callers.follow(policy)
        self.limiter.follow(policy)

    @property
    def policy(self) -> Policy:
        """The one in force now. An exchange asks once."""
        return self.watcher.policy if self.watcher else self._fixed_policy

    async def start(self) -> None:
        await self.recording.start()
        self._follow(self.policy)
        if self.watcher:
            self._watching = asyncio.create_task(self.watcher.run(self._follow))

    async def stop(self) -> None:
        if self._watching:
            self._watching.cancel()
        await self.callers.close()
        await self.limiter.close()
        await self.forwarder.close()
        await self.recording.stop()
