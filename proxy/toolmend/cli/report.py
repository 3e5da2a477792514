"""`toolmend report`"""

from __future__ import annotations

import json
import textwrap
from itertools import groupby
from typing import Any

import click

from toolmend.audit.figures import counted, duration, percent, size
from toolmend.audit.report import FindingTotal, Problem, Report
from toolmend.audit.search import Filters, iso
from toolmend.cli.reading import (
    format_option,
    open_store,
    print_table,
    say,
    store_option,
    to_filters,
    window_options,
)

_MAX_EXAMPLES = 200
_TRAFFIC = (
    "repaired",
    "denied",
    "failed",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "lost_tokens",
)


def _owner(each: Problem | FindingTotal) -> str:
    return "/".join(filter(None, (each.team, each.app))) or "(no app)"


def _indented(text: str) -> None:
    for line in textwrap.wrap(
        text, 100, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False
    ):
        say(line)


def _heading(text: str, shown: int, total: int) -> None:
    say()
    say(
        text + (f" (the worst {shown} of {total:,}; raise --limit for more)" if total > shown else ""),
        bold=True,
    )


def _print_problems(report: Report, limit: int) -> None:
    _heading("Diagnoses", limit, len(report.problems))
    for problem in report.worst(limit):
        cost = f", {counted(problem.tokens, 'token')}" if problem.tokens else ""
        times = counted(problem.times, "time")
        say(f"  {_owner(problem)}: {problem.advice.title} [{problem.kind}], {times}{cost}", fg="yellow")
        if problem.example:
            _indented(f"{problem.detail} ({problem.example})")
        _indented(f"Cure: {problem.advice.cure}")
    if not report.problems:
        say("  None.")


def _print_tools(report: Report, limit: int) -> None:
    _heading("Tools", limit, len(report.tools))
    if not report.tools:
        say("  None were called.")
        return
    print_table(
        (
            "  tool",
            ">calls",
            ">results",
            ">errors",
            ">error rate",
            ">invalid",
            ">denied",
            ">mean wait",
            ">mean size",
        ),
        (
            (
                f"  {name}",
                each.count,
                each.results,
                each.failed,
                percent(each.error_rate),
                each.invalid,
                each.denied,
                duration(each.mean_wait_ms),
                size(each.mean_result_bytes),
            )
            for name, each in report.tools[:limit]
        ),
    )


def _print_findings(report: Report, limit: int) -> None:
    _heading("Findings by application", limit, len(report.findings))
    findings = report.findings[:limit]
    owners = list(dict.fromkeys(map(_owner, findings)))
    for owner, group in groupby(sorted(findings, key=lambda each: owners.index(_owner(each))), _owner):
        for each in group:
            say(f"  {owner}: {each.rule}={each.action}, {counted(each.exchanges, 'exchange')}", fg="yellow")
            _indented(f"{each.advice.title} Cure: {each.advice.cure}")
    if not findings:
        say("  None.")


def _print(report: Report, limit: int) -> None:
    traffic, filters = report.traffic, report.window.filters
    if report.lost_records:
        say(f"{counted(report.lost_records, 'record')} never reached this store.", fg="red")
    if not traffic.count:
        say("No exchange matches." if filters != Filters() else "No exchange is stored yet.")
        return
    window = (f" since {iso(filters.since)}" if filters.since else "") + (
        f" until {iso(filters.until)}" if filters.until else ""
    )
    say(
        f"{counted(traffic.count, 'exchange')}{window}: {traffic.repaired:,} repaired, "
        f"{traffic.denied:,} denied, {traffic.failed:,} failed. "
        f"Read from the cache: {percent(traffic.cache_share)} of input tokens."
    )
    for part in (_print_problems, _print_tools, _print_findings):
        part(report, limit)


def _as_json(report: Report) -> dict[str, Any]:
    filters = report.window.filters
    report.worst(_MAX_EXAMPLES)
    return {
        "since": iso(filters.since) if filters.since else None,
        "until": iso(filters.until) if filters.until else None,
        "exchanges": report.traffic.count,
        **{name: getattr(report.traffic, name) for name in _TRAFFIC},
        "lost_records": report.lost_records,
        "diagnoses": [
            {
                "kind": each.kind,
                "team": each.team or None,
                "app": each.app or None,
                "tool": each.tool or None,
                "digest": each.digest or None,
                "count": each.times,
                "tokens": each.tokens,
                "summary": each.advice.title,
                "detail": each.detail or None,
                "cure": each.advice.cure,
                "example": each.example if each.detail else None,
            }
            for each in report.problems
        ],
        "tools": [
            {
                "name": name,
                "calls": each.count,
                "results": each.results,
                "errors": each.failed,
                "error_rate": each.error_rate,
                "invalid": each.invalid,
                "denied": each.denied,
                "mean_wait_ms": each.mean_wait_ms,
                "mean_result_bytes": each.mean_result_bytes,
            }
            for name, each in report.tools
        ],
        "findings": [
            {
                "team": each.team or None,
                "app": each.app or None,
                "rule": each.rule,
                "action": each.action,
                "exchanges": each.exchanges,
                "summary": each.advice.title,
                "cure": each.advice.cure,
            }
            for each in report.findings
        ],
    }


@click.command("report")
@store_option
@window_options
@click.option(
    "--limit",
    type=click.IntRange(1, 1000),
    default=20,
    show_default=True,
    help="Entries in each part of the text.",
)
@format_option("text", "json")
def command(audit: str | None, limit: int, form: str, **filters: Any) -> None:
    """Say what to fix: diagnoses, tool health and findings, worst first."""
    with open_store(audit) as store, store.reading() as connection:
        report = Report(connection, to_filters(filters))
        if form == "json":
            click.echo(json.dumps(_as_json(report), indent=2))
        else:
            _print(report, limit)
