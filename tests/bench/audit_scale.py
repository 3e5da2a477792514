"""Fills a store with a million made-up exchanges, then times the report and the dashboard on it.

Run as `python -m tests.bench.audit_scale`. Records go through the writer's own code, not through HTTP.
"""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import psutil
from msgspec.structs import replace

from tests.support.proxy import RunningProxy, clean_environment
from tests.support.services import Postgres
from toolmend.audit.append import Appender
from toolmend.audit.chain import ChainKey
from toolmend.audit.location import check_writable, locate
from toolmend.audit.store import Store
from toolmend.engine.body import review_body
from toolmend.policy.snapshot import Policy
from toolmend.telemetry.describe import describe_request
from toolmend.telemetry.fingerprint import Fingerprint, Prefix
from toolmend.telemetry.record import Record, RecordedFinding, ToolCall, ToolResult

APPS, TOOLS, TOOLS_PER_APP, TURNS, BATCH, RUNS = 20, 100, 15, 10, 250, 5
RULES = ("result-not-first", "missing-result", "results-split", "orphan-result", "empty-text")
PAGES = (
    "/",
    "/?since=7d",
    "/?since=24h&app=app-3",
    "/diagnoses",
    "/tools",
    "/findings",
    "/exchanges?tool=unused",
)


def conversation(chance):
    app, name = chance.randrange(APPS), chance.randbytes(8).hex()
    calls, messages, system, cached = [], b"", "a", 0
    for turn in range(TURNS):
        results = [ToolResult(c.id, c.name, chance.random() < 0.05, chance.randrange(9000)) for c in calls]
        calls = [
            ToolCall(
                f"toolu_{chance.randbytes(12).hex()}",
                f"tool_{(app * 5 + chance.randrange(TOOLS_PER_APP)) % TOOLS}",
            )
            for _ in range(chance.choice((1, 1, 2, 3)) * (turn < TURNS - 1))
        ]
        messages += chance.randbytes(4)
        if chance.random() < 0.03:
            system, cached = chance.randbytes(4).hex(), 0
        marks = Fingerprint(
            Prefix(bytes(4 * TOOLS_PER_APP), system, messages=messages),
            follows=f"{name}{turn}",
            link=f"{name}{turn + 1}",
            cache_seconds=300,
            trail=[[chance.randbytes(4).hex()] for _ in range(min(turn, 8))],
            calls=[chance.randbytes(4).hex() for _ in calls],
        )
        prompt = 5000 + 800 * turn
        usage = {"input_tokens": 5, "output_tokens": 200, "cache_read_input_tokens": cached}
        found = [RecordedFinding(chance.choice(RULES), "fix", "messages.2.content.0", "A made-up problem.")]
        record = Record("", 0, "POST", "/v1/messages", "messages", f"app-{app}", f"team-{app % 5}", "0" * 16)
        yield replace(
            record,
            model="claude-opus-5-6",
            status=200,
            stop_reason="tool_use",
            duration_ms=900.0,
            conversation=f"c_{name}",
            turn=turn,
            usage=usage | {"cache_creation_input_tokens": prompt - cached},
            findings=found * (chance.random() < 0.1),
            tool_calls=calls,
            tool_results=results,
            fingerprint=marks,
        )
        cached = prompt


def exchanges(count, days):
    """Five hundred conversations run at once, so a record's predecessor is usually in the store."""
    chance, end = random.Random(0), time.time()
    running = [conversation(chance) for _ in range(500)]
    for number in range(count):
        slot = chance.randrange(len(running))
        if (record := next(running[slot], None)) is None:
            running[slot] = conversation(chance)
            record = next(running[slot])
        record.started = end - days * 86400 * (1 - number / count)
        record.request_id = f"tm_{int(record.started * 1000):011x}{number:014x}"
        yield record


def fill(audit, count, days):
    location = locate(audit)
    check_writable(location)
    store = Store(location)
    store.migrate()
    writers, records, cpu = [Appender(store, ChainKey()) for _ in range(4)], exchanges(count, days), 0
    for number in range(0, count, BATCH):
        batch = list(islice(records, BATCH))
        began = time.process_time()
        writers[number // BATCH % len(writers)].append(batch)
        cpu += time.process_time() - began
    store.close()
    print(f"writer: {cpu / count * 1000:.3f} ms of CPU a record, in batches of {BATCH}", flush=True)


def fingerprint_cost():
    messages = [{"role": "user", "content": "Begin."}]
    for n in range(100):
        call = {"type": "tool_use", "id": f"toolu_{n:024}", "name": "read", "input": {"path": f"/src/{n}.py"}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": "x = 1\n" * 520}
        said = [{"type": "text", "text": "Reading the next file."}, call]
        messages += [{"role": "assistant", "content": said}, {"role": "user", "content": [result]}]
    body, policy, verdicts, times = (
        json.dumps({"model": "m", "messages": messages}).encode(),
        Policy(),
        [],
        [],
    )
    review_body(body, policy, "messages", verdicts.append)
    for _ in range(500):
        began = time.perf_counter()
        describe_request(Record("", 0, "POST", "/v1/messages", "messages"), verdicts[0], policy)
        times.append(time.perf_counter() - began)
    median = statistics.median(times) * 1000
    print(f"fingerprint of {len(body) // 1000} KB, {len(messages)} messages: {median:.2f} ms")


def show(label, action, cpu_time, runs=RUNS):
    walls, before = [], cpu_time()
    for _ in range(runs):
        began = time.perf_counter()
        action()
        walls.append(time.perf_counter() - began)
    cpu = (cpu_time() - before) / runs
    median = statistics.median(walls)
    print(f"{label:<32} median {median:.2f} s, slowest {max(walls):.2f} s, CPU {cpu:.2f} s", flush=True)


def measure(audit, verify, scratch):
    # An installed package has its bytecode, and a checkout may not.
    environment = clean_environment(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=str(scratch / "bytecode"))

    def run(*arguments):
        command = [sys.executable, "-m", "toolmend", *arguments, "--audit", audit]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)

    def children():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    run("report")
    show("report", lambda: run("report"), children)
    show("report --since 7d", lambda: run("report", "--since", "7d"), children)
    with RunningProxy("http://127.0.0.1:9", "--audit", audit) as proxy:
        process = psutil.Process(proxy.process.pid)
        for page in PAGES:
            show(
                f"GET {page}",
                lambda page=page: proxy.http.get(proxy.admin_url + page).raise_for_status(),
                lambda: sum(process.cpu_times()[:2]),
            )
    if verify:
        show("audit verify", lambda: run("audit", "verify"), children, runs=1)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exchanges", type=int, default=1_000_000)
    parser.add_argument("--days", type=float, default=30)
    parser.add_argument("--postgres", action="store_true", help="use a scratch PostgreSQL server")
    parser.add_argument("--keep", type=Path, help="a SQLite file to fill, or to reuse if it exists")
    parser.add_argument("--verify", action="store_true", help="also time `audit verify`")
    options = parser.parse_args(arguments)
    fingerprint_cost()
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        path = options.keep or scratch / "audit.db"
        audit = str(path)
        if options.postgres:
            server = Postgres()
            cleanup.callback(server.remove)
            audit = server.new_database()
        if options.postgres or not path.exists():
            fill(audit, options.exchanges, options.days)
        if not options.postgres:
            print(f"size: {path.stat().st_size / 1e6:,.0f} MB")
        measure(audit, options.verify, scratch)


if __name__ == "__main__":
    main()
