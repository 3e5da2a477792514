"""The counts behind the limits. Imported only where a limit or Redis is used."""

from __future__ import annotations

import math
import time
from typing import Any

from limits.aio.storage import MemoryStorage, RedisStorage

_MINUTE = 60
_DAY = 86400
_BATCH_LIFETIME = 30 * _DAY  # the API keeps results for 29
_CONNECTIONS = 64


class Counters:
    def __init__(self, redis_url: str | None = None) -> None:
        """Raises `ValueError` for a URL that is not one of Redis's. Connects on first use."""
        self._pool: Any = None
        self._storage: MemoryStorage | RedisStorage
        if redis_url is None:
            self._storage = MemoryStorage()
            return
        from redis.asyncio import BlockingConnectionPool

        self._pool = BlockingConnectionPool.from_url(redis_url, max_connections=_CONNECTIONS)
        self._storage = RedisStorage(
            "async+redis://", implementation="redispy", key_prefix="toolmend", connection_pool=self._pool
        )

    async def take_request(self, team: str, limit: int) -> int:
        """0 if the last minute has room for one more; otherwise the seconds until it has."""
        key = f"requests/{team}"
        if await self._storage.acquire_entry(key, limit, _MINUTE):
            return 0
        oldest, _ = await self._storage.get_moving_window(key, limit, _MINUTE)
        return min(max(math.ceil(oldest + _MINUTE - time.time()), 1), _MINUTE)

    async def tokens_today(self, team: str) -> int:
        return await self._storage.get(_today(team))

    async def add_tokens(self, team: str, tokens: int, batch: str | None) -> None:
        """A batch's results can be fetched many times, and count once."""
        if batch:
            key = f"batch/{team}/{batch}"
            tokens -= await self._storage.get(key)
            if tokens <= 0:
                return
            await self._storage.incr(key, _BATCH_LIFETIME, tokens)
        await self._storage.incr(_today(team), _DAY, tokens)

    async def close(self) -> None:
        await self._pool.disconnect()


def _today(team: str) -> str:
    return f"tokens/{team}/{int(time.time() // _DAY)}"
