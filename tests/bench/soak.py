"""Good traffic mixed with every fault, and then a count of what is left behind."""

import asyncio
import contextlib
import json
import random
import signal
import sqlite3
from collections import Counter

from tests.bench import workloads
from tests.bench.client import Client, head
from tests.bench.targets import Toolmend

_CLIENTS = 60
_WAVES = 4
# The upstream's part, the client's, and how often the pair comes up.
_MIX = {
    ("plain-0-0", "waits"): 30,
    ("stream-5-5", "waits"): 30,
    ("reset-0-0", "waits"): 4,
    ("garbage-0-0", "waits"): 4,
    ("die-3-5", "waits"): 6,
    ("hang-0-0", "waits"): 1,
    ("hang-0-0", "leaves"): 5,
    ("stream-20-5", "leaves"): 10,
    ("stream-20-1", "reads late"): 4,
    ("plain-0-0", "half sends"): 5,
    ("plain-0-0", "stalls"): 1,
}


async def _one(target, number, rng, loads):
    ((script, manner),) = rng.choices(list(_MIX), list(_MIX.values()))
    body = rng.choices(loads, (8, 1, 1))[0].body(number)
    client = await Client.connect(target.port)
    sent = body[: len(body) // 2] if manner in ("half sends", "stalls") else body
    reply = client.send(head(f"/app/n{number}/v1/messages", len(body), script), sent)
    if manner == "reads late":
        client.transport.pause_reading()
        await asyncio.sleep(0.1)
        client.transport.resume_reading()
    if manner in ("leaves", "half sends"):
        await asyncio.sleep(rng.random() * 0.06)
    else:
        await asyncio.wait_for(reply, 30)
    client.transport.close()


async def _holdings(target):
    """Tasks, exchanges, descriptors and megabytes, once idle connections to the upstream have expired."""
    await asyncio.sleep(32)
    target.process.send_signal(signal.SIGUSR1)
    await asyncio.sleep(1)
    tasks, exchanges = (target.folder / "stderr").read_text().split()[-2:]
    return int(tasks), int(exchanges), target.descriptors()


async def soak(upstream, requests):
    """Returns what it saw, having checked it."""
    rng = random.Random(1)
    loads = [
        workloads.small(stream=True),
        workloads.agent(stream=True),
        workloads.agent(stream=True, faulty=workloads.FIVE_FAULTS),
    ]
    async with Toolmend(
        upstream, "--idle-timeout", 2, "--body-timeout", 2, module="tests.bench.probed"
    ) as target:

        async def run(numbers):
            for number in numbers:
                await _one(target, number, rng, loads)

        memory = []
        for wave in range(_WAVES):
            numbers = iter(range(wave, requests, _WAVES))
            await asyncio.gather(*(run(numbers) for _ in range(_CLIENTS)))
            if not wave:
                before = await _holdings(target)
            await asyncio.sleep(2)
            memory.append(round(target.resident_bytes() / 2**20))
        after = await _holdings(target)
        await target.stop()
        lines = map(json.loads, (target.folder / "stdout").read_text().splitlines())
        records = [line for line in lines if line["event"] == "exchange"]
        with contextlib.closing(sqlite3.connect(target.folder / "audit.db")) as store:
            (stored,) = store.execute("select count(*) from exchanges").fetchone()
    assert after == before and not after[1], f"tasks, exchanges and descriptors went from {before} to {after}"
    assert Counter(record["app"] for record in records) == Counter(f"n{n}" for n in range(requests)), (
        "not one record each"
    )
    assert stored == requests, f"{stored} of {requests} records were stored"
    assert not any(record["crashes"] for record in records)
    assert memory[-1] < memory[1] * 1.15, f"memory grew from wave to wave: {memory} MB"
    outcomes = Counter(record["outcome"] for record in records)
    return {"Requests": requests, "Ended normally": outcomes["ok"], "MB after each wave": memory}
