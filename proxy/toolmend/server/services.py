"""What the exchanges of one worker share."""

from __future__ import annotations

from toolmend.policy.loading import load_policy
from toolmend.policy.snapshot import Policy
from toolmend.server.intake import InFlight
from toolmend.server.recording import Recording
from toolmend.server.settings import MEGABYTE, Settings
from toolmend.server.upstream import Upstream


class Services:
    """Making one checks the settings and raises `SetupError` or `PolicyError`; `start` begins the work."""

    def __init__(self, settings: Settings, policy: Policy | None = None) -> None:
        self.settings = settings
        self.upstream = Upstream(settings)
        self.policy = policy or (load_policy(settings.policy) if settings.policy else Policy())
        self.in_flight = InFlight(settings.max_in_flight_mb * MEGABYTE)
        self.via = f"1.1 toolmend-{settings.instance}"
        self.draining = False
        self.recording = Recording(settings)

    async def start(self) -> None:
        await self.recording.start()

    async def stop(self) -> None:
        await self.upstream.close()
        await self.recording.stop()
