"""Good traffic mixed with every fault, and then a count of what is left behind."""

import asyncio
import base64
import contextlib
import io
import itertools
import json
import random
import shutil
import signal
import sqlite3
import tempfile
from collections import Counter
from pathlib import Path

from PIL import Image

from tests.bench import workloads
from tests.bench.client import Client, head
from tests.bench.targets import ROOT, Toolmend
from tests.support.dear_requests import DEAR_REQUESTS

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
# One request in so many is of the dear shapes, and one is an image that the upstream refuses.
_DEAR_EVERY, _RESCUED_EVERY = 100, 50
_DEAR_BYTES = 256 * 1024
_RELOAD_SECONDS = 2
_POLICIES = ("coding-agents", "default", "strict", "observe")


def _wide_image(number):
    picture = io.BytesIO()
    Image.new("L", (8100, 40 + number % 50), number % 256).save(picture, "PNG")
    source = {
        "type": "base64",
        "media_type": "image/png",
        "data": base64.b64encode(picture.getvalue()).decode(),
    }
    messages = [{"role": "user", "content": [{"type": "image", "source": source}]}]
    return json.dumps({"model": "claude-opus-5-6", "max_tokens": 64, "messages": messages}).encode()


class _Traffic:
    def __init__(self):
        self._rng = random.Random(1)
        self._loads = [
            workloads.small(stream=True),
            workloads.agent(stream=True),
            workloads.agent(stream=True, faulty=workloads.FIVE_FAULTS),
        ]
        growing = workloads.Growing(20, 40, 30, 1000, faulty=range(3, 40, 9), stream=True)
        self._turns = (body for number in itertools.count() for body in growing.bodies(number))
        self._dear = [make(_DEAR_BYTES) for make in DEAR_REQUESTS.values()]

    def request(self, number):
        """The upstream's part, the client's, and the body."""
        rng = self._rng
        ((script, manner),) = rng.choices(list(_MIX), list(_MIX.values()))
        if number % _DEAR_EVERY == 0:
            return "plain-0-0", rng.choice(("waits", "leaves")), rng.choice(self._dear)
        if number % _RESCUED_EVERY == 1:
            return "refuse-0-0", rng.choice(("waits", "waits", "leaves")), _wide_image(number)
        if rng.random() < 0.2:
            return script, manner, next(self._turns)
        return script, manner, rng.choices(self._loads, (8, 1, 1))[0].body(number)


async def _reload(file):
    for name in itertools.cycle(_POLICIES):
        await asyncio.sleep(_RELOAD_SECONDS)
        shutil.copy(ROOT / f"policies/{name}.yaml", file.with_suffix(".new"))
        file.with_suffix(".new").replace(file)


async def _one(target, number, script, manner, body):
    client = await Client.connect(target.port)
    sent = body[: len(body) // 2] if manner in ("half sends", "stalls") else body
    reply = client.send(head(f"/app/n{number}/v1/messages", len(body), script), sent)
    if manner == "reads late":
        client.transport.pause_reading()
        await asyncio.sleep(0.1)
        client.transport.resume_reading()
    if manner in ("leaves", "half sends"):
        await asyncio.sleep(number % 61 / 1000)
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


async def _waves(target, requests, policy):
    """Gives the memory after each, and what was held after the first and the last."""
    traffic, memory, held = _Traffic(), [], []

    async def run(numbers):
        for number in numbers:
            await _one(target, number, *traffic.request(number))

    for wave in range(_WAVES):
        numbers = iter(range(requests * wave // _WAVES, requests * (wave + 1) // _WAVES))
        reloading = asyncio.create_task(_reload(policy))
        await asyncio.gather(*(run(numbers) for _ in range(_CLIENTS)))
        reloading.cancel()
        if wave in (0, _WAVES - 1):
            held.append(await _holdings(target))
        await asyncio.sleep(2)
        memory.append(round(target.resident_bytes() / 2**20))
    return memory, held


async def soak(upstream, requests):
    """Returns what it saw, having checked it."""
    with tempfile.TemporaryDirectory() as folder:
        policy = Path(shutil.copy(ROOT / "policies/default.yaml", folder))
        flags = ("--idle-timeout", 2, "--body-timeout", 2, "--policy", policy)
        async with Toolmend(upstream, *flags, module="tests.bench.probed") as target:
            memory, (before, after) = await _waves(target, requests, policy)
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
    seen = {
        "Requests": requests,
        "Ended normally": sum(record["outcome"] == "ok" for record in records),
        "Rescued": sum(record["attempts"] > 1 for record in records),
        "Policies in force": len({record["policy"] for record in records}),
    }
    assert seen["Rescued"] and seen["Policies in force"] > 1, f"too short to try everything: {seen}"
    return {name: f"{count:,}" for name, count in seen.items()} | {
        "Megabytes after each quarter": str(memory)[1:-1]
    }
