"""Keeps the policy in step with its file."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from prometheus_client import Counter, Gauge

from toolmend.policy.loading import PolicyError, parse_policy, read_file
from toolmend.policy.snapshot import Policy
from toolmend.telemetry.log import crash_site, get_log
from toolmend.telemetry.registry import REGISTRY

_POLL_SECONDS = 0.3

RELOADS = Counter(
    "toolmend_policy_reloads", "Changes to the policy file that took effect.", registry=REGISTRY
)
FAILURES = Counter(
    "toolmend_policy_reload_failures", "Changes to the policy file that could not be used.", registry=REGISTRY
)
STALE = Gauge(
    "toolmend_policy_stale",
    "1 while the policy file is bad and the last good policy is in force.",
    registry=REGISTRY,
    multiprocess_mode="livemax",
)


class PolicyWatcher:
    """Reads the bytes behind the path, so renames and swapped links (as in a ConfigMap) need no care."""

    def __init__(self, path: str, check: Callable[[Policy], None]) -> None:
        self._path = path
        self._check = check
        self._loaded: bytes | str = read_file(path)
        self.policy = self._parse(self._loaded)

    def _parse(self, data: bytes | str) -> Policy:
        if isinstance(data, str):
            raise PolicyError(data)
        policy = parse_policy(data, self._path)
        self._check(policy)
        return policy

    def _read(self) -> bytes | str:
        """The file, or why it cannot be read."""
        try:
            return read_file(self._path)
        except PolicyError as error:
            return str(error)

    async def run(self) -> None:
        seen = self._loaded
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            before, seen = seen, await asyncio.to_thread(self._read)
            # Half of a file that is being written can be a valid policy, and a looser one.
            if seen == before != self._loaded:
                self._loaded = seen
                await self._reload()

    async def _reload(self) -> None:
        try:
            self.policy = await asyncio.to_thread(self._parse, self._loaded)
        except Exception as error:
            FAILURES.inc()
            STALE.set(1)
            why = str(error) if isinstance(error, PolicyError) else crash_site(error)
            get_log().error("policy_reload_failed", error=why, policy=self.policy.digest)
        else:
            RELOADS.inc()
            STALE.set(0)
            get_log().info("policy_reloaded", policy=self.policy.digest)
