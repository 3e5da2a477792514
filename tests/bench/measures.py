"""One measurement of one proxy. Every loop is bounded in count and time."""

import asyncio
import itertools
import time
from statistics import median

from tests.bench import workloads
from tests.bench.client import Client, head

CONNECTIONS = 8
# Long enough for logs and audit batches to be written, so that their CPU is counted.
_SETTLE = 0.4
_DEADLINE = 30
_numbers = itertools.count()


def percentile(values, share):
    return sorted(values)[int(len(values) * share)] if values else float("nan")


async def cpu_per_request(target, workload, conversations, connections=CONNECTIONS):
    """Milliseconds of CPU, and requests a second. Each conversation's requests go one after another."""
    tickets, sent = iter(range(conversations)), itertools.count()

    async def send_all():
        client = await Client.connect(target.port)
        for _ in tickets:
            number = next(_numbers)
            for position, body in enumerate(workload.bodies(number)):
                call_id = workload.next_call(number, position)
                status = await client.send(head(target.path, len(body), call_id=call_id), body)
                assert status == 200, (status, client.tail[:300])
                next(sent)
        client.transport.close()

    before, began = target.cpu_seconds(), time.monotonic()
    await asyncio.wait_for(asyncio.gather(*(send_all() for _ in range(connections))), 4 * _DEADLINE)
    elapsed, count = time.monotonic() - began, next(sent)
    await asyncio.sleep(_SETTLE)
    return (target.cpu_seconds() - before) / count * 1000, count / elapsed


async def medians(runs, rounds):
    """Each run is the arguments of `cpu_per_request`. They take turns, so that noise falls on all alike."""
    for target, workload, *_ in runs.values():
        await cpu_per_request(target, workload, 1)  # to warm up
    samples = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            samples[name].append(await cpu_per_request(*run))
    return {name: tuple(map(median, zip(*taken, strict=True))) for name, taken in samples.items()}


class Streams:
    """Streams that run until the block is left. `lags` fills with each event's delay in milliseconds."""

    def __init__(self, upstream, port, path, count, interval_ms, workload=None, gap=0.002):
        self._upstream, self._port, self._path, self._count, self._gap = upstream, port, path, count, gap
        self._script = f"hold-1-{interval_ms}"
        self._workload = workload or workloads.small(stream=True)
        self.lags, self._clients, self._replies = [], [], []

    async def __aenter__(self):
        upstream = self._upstream
        upstream.holding, upstream.streams_begun = True, 0
        deadline = time.monotonic() + _DEADLINE
        for _ in range(self._count):
            client = await Client.connect(self._port, self.lags)
            body = self._workload.body(next(_numbers))
            self._clients.append(client)
            self._replies.append(client.send(head(self._path, len(body), self._script), body))
            await asyncio.sleep(self._gap)
        while upstream.streams_begun < self._count and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        await asyncio.sleep(_SETTLE)
        self.lags.clear()
        return self

    async def __aexit__(self, *error):
        self._upstream.holding = False
        done, _ = await asyncio.wait(self._replies, timeout=_DEADLINE)
        self.finished = sum(reply.result() == 200 for reply in done)
        for client in self._clients:
            client.transport.abort()


async def paced(upstream, target, workload=None, streams=300, seconds=2):
    """Microseconds of CPU per event, and the 99th percentile of lag. No target: the harness alone."""
    port, path = (target.port, target.path) if target else (upstream.port, "/")
    async with Streams(upstream, port, path, streams, 20, workload) as running:
        before = target.cpu_seconds() if target else 0
        await asyncio.sleep(seconds)
        used = target.cpu_seconds() - before if target else 0
        return used / max(1, len(running.lags)) * 1e6, percentile(running.lags, 0.99)


async def crowd(upstream, target, streams=1000):
    """How many of the streams finish, and the kilobytes of memory that each holds once its 400 KB is sent."""
    before = target.resident_bytes()
    async with Streams(
        upstream, target.port, target.path, streams, 250, workloads.agent(stream=True), gap=0
    ) as running:
        await asyncio.sleep(3)
        each = (target.resident_bytes() - before) / streams / 1024
    return running.finished, each


async def alone(upstream, target, body):
    """For one request: its status, milliseconds of CPU, the most memory that it adds in bytes, and the worst
    lag of other streams meanwhile."""
    async with Streams(upstream, target.port, target.path, 20, 20) as running:
        client = await Client.connect(target.port)
        target.forget_peak()
        cpu, resident = target.cpu_seconds(), target.resident_bytes()
        status = await asyncio.wait_for(client.send(head(target.path, len(body)), body), 4 * _DEADLINE)
        cpu = target.cpu_seconds() - cpu
        client.transport.close()
        await asyncio.sleep(_SETTLE)
        return status, cpu * 1000, target.peak_bytes() - resident, max(running.lags)
