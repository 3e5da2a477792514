"""`toolmend audit`"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import click
import msgspec

from toolmend.audit import export, search
from toolmend.audit.chain import keys_from_environment
from toolmend.audit.cures import advice_for
from toolmend.audit.figures import counted, duration, size
from toolmend.audit.prune import prune
from toolmend.audit.search import Stored, clock
from toolmend.audit.verify import Checkpoint, Verification, verify
from toolmend.cli.reading import (
    Unusable,
    format_option,
    open_store,
    print_table,
    say,
    search_options,
    store_option,
    to_filters,
    to_time,
    write_out,
)
from toolmend.telemetry.record import Record


@click.group("audit")
def command() -> None:
    """Read, check and prune the record of exchanges."""


def _some(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:4]) + (f" and {len(distinct) - 4} more" if len(distinct) > 4 else "")


def _line(record: Record) -> list[object]:
    findings = [f"{each.rule}={each.action}" for each in record.findings]
    return [
        clock(record.started),
        record.request_id,
        record.team or "-",
        record.app or "-",
        f"{record.status} {record.outcome}",
        _some([call.label + " (denied)" * call.denied for call in record.tool_calls]) or "-",
        _some([result.label + " (error)" * result.is_error for result in record.tool_results]) or "-",
        _some([*findings, *(each.kind for each in record.diagnoses)]) or "-",
    ]


@command.command("list")
@store_option
@search_options
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True)
def list_(audit: str | None, limit: int, **filters: Any) -> None:
    """The newest exchanges that match, one to a line."""
    with open_store(audit) as store, store.reading() as connection:
        records = search.newest(connection, to_filters(filters), limit + 1)
    if not records:
        click.echo("No exchange matches.", err=True)
        return
    headings = ("time (UTC)", "request", "team", "app", "status", "calls", "results", "findings")
    print_table(headings, map(_line, reversed(records[:limit])))
    if len(records) > limit:
        click.echo(f"These are the newest {limit}. Raise --limit, or use `audit export` for all.", err=True)


def _describe(stored: Stored) -> None:
    record = stored.record
    facts = {
        "request": record.request_id,
        "time": search.iso(record.started),
        "route": f"{record.method} {record.path}",
        "team": record.team,
        "app": record.app,
        "conversation": record.conversation and f"{record.conversation}, turn {record.turn}",
        "previous": record.previous,
        "model": record.model,
        "status": f"{record.status} {record.outcome}",
        "error": record.error_kind or record.error_type,
        "stop reason": record.stop_reason,
        "took": duration(record.duration_ms),
        "usage": ", ".join(f"{key} {record.tokens(key):,}" for key in record.usage if record.tokens(key)),
        "policy": record.policy,
        "chain": f"record {stored.seq} of writer {stored.writer}",
    }
    lines = [(name, value) for name, value in facts.items() if value]
    for result in record.tool_results:
        lines.append(
            ("result", f"{result.label} {result.id}, {size(result.bytes)}" + ", error" * result.is_error)
        )
    for call in record.tool_calls:
        lines.append(
            ("call", f"{call.label} {call.id}" + ", denied" * call.denied + ", invalid" * call.invalid)
        )
    lines += [
        ("finding", f"{each.rule}={each.action} at {each.path}: {each.message}") for each in record.findings
    ]
    for found in record.diagnoses:
        cost = f" It cost {counted(found.tokens, 'token')}." if found.tokens else ""
        lines.append(("diagnosis", f"{found.kind}: {found.detail}{cost} {advice_for(found.kind).cure}"))
    if stored.content:
        lines.append(("content", f"{size(len(stored.content))} stored; --format json prints it"))
    for name, value in lines:
        say(f"{name:<13}{value}")


@command.command()
@click.argument("request_id", required=False)
@store_option
@search_options
@format_option("text", "json")
def show(request_id: str | None, audit: str | None, form: str, **filters: Any) -> None:
    """One exchange in full: by its id, or else the newest that matches."""
    with open_store(audit) as store, store.reading() as connection:
        if request_id is None:
            request_id = next(
                (each.request_id for each in search.newest(connection, to_filters(filters), 1)), ""
            )
        stored = search.find(connection, request_id.strip())
    if stored is None:
        wanted = f"has the id {export.printable(request_id)}" if request_id else "matches"
        raise click.ClickException(f"No exchange {wanted}.")
    if form == "json":
        click.echo(msgspec.json.format(export.as_json(stored)))
    else:
        _describe(stored)


@command.command("export")
@store_option
@search_options
@format_option("jsonl", "csv")
def export_(audit: str | None, form: str, **filters: Any) -> None:
    """Every exchange that matches, oldest first."""
    with open_store(audit) as store, store.reading() as connection:
        found = search.in_order(connection, to_filters(filters), content=form == "jsonl")
        write_out(export.write_exchanges(found, form))


def _read_checkpoint(path: Path) -> Checkpoint:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), Checkpoint)
    except OSError as error:
        raise Unusable(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise Unusable(f"{path} is not a checkpoint from --save-checkpoint: {error}.") from None


def _print_verdict(found: Verification) -> None:
    for problem in found.problems:
        say(problem, fg="red")
    if found.problems:
        say(f"Not intact: {counted(len(found.problems) + found.more_problems, 'problem')}.", bold=True)
        return
    pruned = f" {found.pruned:,} older ones were pruned." if found.pruned else ""
    say(f"Intact: {counted(found.records, 'record')} from {counted(found.writers, 'writer')}.{pruned}")
    if found.lost:
        say(
            f"{counted(found.lost, 'record')} never reached the store, while it could not be written.",
            fg="yellow",
        )
    if found.unkeyed:
        say("Without TOOLMEND_AUDIT_KEY, anyone who can write to the store can also rebuild a chain.")


@command.command("verify")
@store_option
@click.option("--checkpoint", type=Path, metavar="FILE", help="Also check that all it held is still there.")
@click.option(
    "--save-checkpoint", type=Path, metavar="FILE", help="If all is intact, note where each chain ends."
)
@click.option("--allow-unkeyed", is_flag=True, help="Accept chains from before TOOLMEND_AUDIT_KEY was set.")
def verify_(
    audit: str | None, checkpoint: Path | None, save_checkpoint: Path | None, allow_unkeyed: bool
) -> None:
    """Find edited, removed or reordered records. Exits 1 if there are any, and 2 if it cannot tell."""
    saved = _read_checkpoint(checkpoint) if checkpoint else None
    with open_store(audit) as store, store.reading() as connection:
        found = verify(connection, keys_from_environment(), saved, allow_unkeyed=allow_unkeyed)
    _print_verdict(found)
    if found.problems:
        sys.exit(1)
    if save_checkpoint:
        try:
            save_checkpoint.write_bytes(
                msgspec.json.format(msgspec.json.encode(Checkpoint(found.heads))) + b"\n"
            )
        except OSError as error:
            raise Unusable(f"Cannot write {save_checkpoint}: {error.strerror}.") from None


@command.command("prune")
@store_option
@click.option(
    "--before",
    required=True,
    callback=to_time,
    metavar="TIME",
    help="A UTC date or time, or an age such as 90d.",
)
def prune_(audit: str | None, before: float) -> None:
    """Delete old records. What is left still verifies."""
    with open_store(audit) as store:
        removed = sum(prune(store, keys_from_environment(), before))
    say(f"Removed {counted(removed, 'record')} from before {search.iso(before)}.")
