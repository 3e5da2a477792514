"""`make bench`: toolmend, nginx and LiteLLM in turn, against one loopback upstream."""

import argparse
import asyncio
import contextlib
import gc
import os
import platform
import resource
import ssl
import tempfile
from pathlib import Path
from statistics import median

import trustme
import uvloop

from tests.bench import audit_scale, workloads
from tests.bench.chart import chart
from tests.bench.measures import cpu_per_request, crowd, lag_beside, paced
from tests.bench.soak import soak
from tests.bench.targets import ROOT, LiteLLM, Nginx, Toolmend
from tests.bench.upstream import Upstream

AGENT, SMALL = workloads.agent(), workloads.small()


def say(line):
    print(line, flush=True)


async def medians(runs, rounds):
    """Each run is (target, workload, count). They take turns, so that noise falls on all alike."""
    samples = {name: [] for name in runs}
    for _ in range(rounds + 1):
        for name, run in runs.items():
            samples[name].append(await cpu_per_request(*run))
    # The first round warms up.
    return {name: tuple(map(median, zip(*taken[1:], strict=True))) for name, taken in samples.items()}


async def requests(upstream, options):
    async with contextlib.AsyncExitStack() as stack:
        ours = await stack.enter_async_context(Toolmend(upstream))
        strict = await stack.enter_async_context(
            Toolmend(upstream, "--policy", ROOT / "policies/strict.yaml")
        )
        nginx = await stack.enter_async_context(Nginx(upstream))
        litellm = None if options.no_litellm else await stack.enter_async_context(LiteLLM(upstream))
        groups = {}
        for title, workload, count in (("400 KB request", AGENT, 600), ("2 KB request", SMALL, 3000)):
            runs = {"nginx": (nginx, workload, count), "toolmend": (ours, workload, count)}
            if litellm:
                costs = {}
                for litellm.path in LiteLLM.ROUTES * 2:
                    costs[litellm.path], _ = await cpu_per_request(litellm, workload, 40)
                litellm.path = min(costs, key=costs.get)
                runs["LiteLLM"] = (litellm, workload, count // 15)
            if workload is AGENT:
                runs["5 faults"] = (ours, workloads.agent(faulty_every=20), count)
                runs["a fault in every turn"] = (ours, workloads.agent(faulty_every=1), count // 4)
                runs["strict preset"] = (strict, workload, count)
            found = await medians(runs, options.rounds)
            say(
                f"\n{title} ({len(workload.body(0)):,} bytes)"
                + (f", LiteLLM on {litellm.path}" if litellm else "")
            )
            for name, (cpu, rate) in found.items():
                ratios = f"{cpu / found['nginx'][0]:6.1f}x nginx {cpu / found['toolmend'][0]:6.2f}x toolmend"
                say(f"  {name:<22} {cpu:7.3f} ms CPU {ratios} {rate:7.0f} requests/s")
            groups[title] = {
                name: found[name][0] for name in ("nginx", "toolmend", "LiteLLM") if name in found
            }
        if options.chart:
            options.chart.write_text(chart(groups))


async def streams(upstream, options):
    say("\n300 streams, 20 ms between events")
    async with Nginx(upstream) as nginx, Toolmend(upstream) as ours:
        targets = {"no proxy": None, "nginx": nginx, "toolmend": ours}
        rounds = [
            {name: await paced(upstream, target) for name, target in targets.items()}
            for _ in range(options.rounds)
        ]
    found = {name: tuple(map(median, zip(*(each[name] for each in rounds), strict=True))) for name in targets}
    if not options.no_litellm:
        async with LiteLLM(upstream) as litellm:
            litellm.path = LiteLLM.ROUTES[1]
            found["LiteLLM (one round)"] = await paced(upstream, litellm)
    for name, (cpu, lag) in found.items():
        ratio = cpu / found["nginx"][0]
        say(f"  {name:<22} {cpu:7.1f} us CPU/event {ratio:5.1f}x nginx   p99 lag {lag:.1f} ms")


async def memory(upstream, options):
    say("\n1,000 streams at once, with 400 KB requests")
    async with tls_upstream() as (secure, ca_file):
        for name, source, target in (
            ("nginx", upstream, Nginx(upstream)),
            ("toolmend", upstream, Toolmend(upstream)),
            ("toolmend, TLS upstream", secure, Toolmend(secure, "--ca-file", ca_file)),
        ):
            async with target:
                await cpu_per_request(target, AGENT, 100)
                finished, each = await crowd(source, target)
            say(f"  {name:<22} {finished} finished, {each:.0f} KB each")


async def scale(upstream, options):
    say("\nLarge requests, one at a time")
    async with Toolmend(upstream) as ours:
        loads = {f"{turns:,} turns": workloads.Workload(turns, 30, 3100) for turns in (100, 1000, 10_000)}
        loads |= {f"{turns:,} faulty turns": workloads.faulty(turns) for turns in (200, 2000, 20_000)}
        for name, workload in loads.items():
            size = len(workload.body(0)) / 2**20
            runs = {name: (ours, workload, max(1, int(8 / max(1, size * 2))), 1)}
            cpu, _ = (await medians(runs, 3))[name]
            lag, _ = await lag_beside(upstream, ours, workload)
            cost = f"{size:5.1f} MB {cpu:8.1f} ms CPU {cpu / size:6.1f} ms/MB"
            say(f"  {name:<22} {cost}   worst lag of other streams {lag:.0f} ms")


@contextlib.asynccontextmanager
async def tls_upstream():
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with tempfile.NamedTemporaryFile(suffix=".pem") as ca_file:
        authority.cert_pem.write_to_path(ca_file.name)
        yield await Upstream().start(tls), ca_file.name


async def variants(upstream, options):
    say("\n400 KB request, other set-ups")
    async with contextlib.AsyncExitStack() as stack:
        secure, ca_file = await stack.enter_async_context(tls_upstream())
        targets = {
            "nginx, TLS upstream": Nginx(secure),
            "toolmend, TLS upstream": Toolmend(secure, "--ca-file", ca_file),
            "toolmend, one worker": Toolmend(upstream),
            "toolmend, two workers": Toolmend(upstream, "--workers", 2),
        }
        runs = {
            name: (await stack.enter_async_context(target), AGENT, 600, 32)
            for name, target in targets.items()
        }
        for name, (cpu, rate) in (await medians(runs, options.rounds)).items():
            say(f"  {name:<22} {cpu:7.3f} ms CPU {rate:7.0f} requests/s")


async def start(upstream, options):
    seconds, megabytes = [], []
    for _ in range(options.rounds):
        async with Toolmend(upstream) as ours:
            await asyncio.sleep(2)
            seconds.append(ours.start_seconds)
            megabytes.append(ours.resident_bytes() / 2**20)
    say("\nStart, with a new audit store")
    say(f"  {median(seconds):.2f} s until ready, {median(megabytes):.0f} MB when idle")


async def faults(upstream, options):
    outcomes, megabytes = await soak(upstream, 20_000)
    say("\nSoak: one record per request, and no task or socket left")
    say(f"  {outcomes}\n  MB after each wave: {megabytes}")


async def audit(upstream, options):
    say("\nA million stored exchanges")
    await asyncio.to_thread(audit_scale.main, [])


PARTS = {part.__name__: part for part in (start, requests, streams, memory, scale, variants, faults, audit)}


async def main(options):
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    say(f"{machine}; medians of {options.rounds} rounds")
    upstream = await Upstream().start()
    gc.freeze()
    for name in options.parts or PARTS:
        await PARTS[name](upstream, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-litellm", action="store_true", help="skip it, and its large installation")
    parser.add_argument("--chart", type=Path, help="write an SVG chart here")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 16384), most))
    uvloop.run(main(options))
