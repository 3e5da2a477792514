"""Each page: what it reads from the store."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import sqlalchemy as sa

from toolmend.audit import search
from toolmend.audit.content import read_content
from toolmend.audit.location import StoreError
from toolmend.audit.report import Report
from toolmend.audit.search import Filters, read_time
from toolmend.audit.states import STATES
from toolmend.audit.store import Store
from toolmend.audit.totals import Counts
from toolmend.audit.window import Window
from toolmend.dashboard.rendering import TEMPLATES, Links
from toolmend.dashboard.repairs import compare

Query: TypeAlias = Mapping[str, str]
Values: TypeAlias = dict[str, Any]

PAGE_SIZE = 50
MAX_ROWS = 200
_NAMES = ("team", "app", "conversation", "tool", "rule", "diagnosis", "only")
_TOOL_ORDERS: dict[str, Callable[[Counts], float | None]] = {
    "calls": lambda each: each.count,
    "errors": lambda each: each.failed,
    "rate": lambda each: each.error_rate,
    "invalid": lambda each: each.invalid,
    "denied": lambda each: each.denied,
    "wait": lambda each: each.mean_wait_ms,
    "size": lambda each: each.mean_result_bytes,
}


class Unshowable(Exception):
    def __init__(self, status: int, title: str, text: str) -> None:
        self.status, self.title, self.text = status, title, text


def _filters(query: Query) -> Filters:
    try:
        times: Values = {name: read_time(query[name]) for name in ("since", "until") if name in query}
        names: Values = {name: query[name] for name in _NAMES if name in query}
        return Filters(**times, **names)
    except ValueError as error:
        raise Unshowable(400, "That filter cannot be read", str(error)) from None


def _overview(connection: sa.Connection, query: Query) -> Values:
    report = Report(connection, _filters(query))
    return {"report": report, "series": report.window.series()}


def _report(connection: sa.Connection, query: Query) -> Values:
    return {"report": Report(connection, _filters(query))}


def _tools(connection: sa.Connection, query: Query) -> Values:
    report = Report(connection, _filters(query))
    order = _TOOL_ORDERS.get(query.get("sort", ""))
    tools = sorted(report.tools, key=lambda each: -(order(each[1]) or 0)) if order else report.tools
    return {"report": report, "tools": tools}


def _tool(connection: sa.Connection, query: Query) -> Values:
    name, report = query.get("name", ""), Report(connection, _filters(query))
    apps = report.window.totals("tool", "team", "app", name=name)
    return {
        "report": report,
        "name": name,
        "apps": sorted(apps.items(), key=lambda each: -each[1].count),
        "total": sum(apps.values(), Counts()),
        "series": report.window.series(name),
    }


def _findings(connection: sa.Connection, query: Query) -> Values:
    filters = _filters(query)
    report = Report(connection, filters)
    # Asking for more than there are would search to the oldest record.
    denials = search.newest(connection, replace(filters, only="denied"), min(10, report.traffic.denied))
    return {"report": report, "denials": denials}


def _page_of(connection: sa.Connection, query: Query, filters: Filters, size: int) -> Values:
    before = search.find(connection, query["before"]) if "before" in query else None
    records = search.newest(connection, filters, size + 1, before.record if before else None)
    return {"records": records[:size], "older": records[size - 1].request_id if records[size:] else None}


def _exchanges(connection: sa.Connection, query: Query) -> Values:
    return _page_of(connection, query, _filters(query), PAGE_SIZE) | {"states": list(STATES)}


def _conversation(connection: sa.Connection, query: Query) -> Values:
    values = _page_of(connection, query, Filters(conversation=query.get("id", "")), MAX_ROWS)
    if not values["records"]:
        raise Unshowable(404, "No such conversation", "It may have been pruned, or be in another store.")
    return values | {"records": values["records"][::-1]}


def _exchange(connection: sa.Connection, query: Query) -> Values:
    stored = search.find(connection, query.get("id", "").strip())
    if stored is None:
        text = "An exchange is stored within a second of its end. An old one may have been pruned."
        raise Unshowable(404, "No such exchange", text)
    record = stored.record
    return {
        "stored": stored,
        "record": record,
        "content": read_content(stored.content),
        "sides": compare(record),
    }


_PAGES: dict[str, Callable[[sa.Connection, Query], Values]] = {
    "": _overview,
    "diagnoses": _report,
    "tools": _tools,
    "tool": _tool,
    "findings": _findings,
    "exchanges": _exchanges,
    "conversation": _conversation,
    "exchange": _exchange,
}


def render(store: Store | None, page: str, given: Query) -> tuple[int, str]:
    """A status and its HTML."""
    query = {
        name: value
        for name, value in given.items()
        if value and name.isidentifier() and name not in ("self", "page")
    }
    values: Values = {"page": page, "query": query, "links": Links(query), "max_rows": MAX_ROWS, "owners": []}
    try:
        if page not in _PAGES:
            values["page"] = ""
            raise Unshowable(404, "No such page", "Choose one from the top.")
        if store is None:
            raise StoreError("It has not been opened yet. The proxy's log says why.")
        with store.reading() as connection:
            values["owners"] = list(Window(connection, Filters()).totals("traffic", "team", "app"))
            values |= _PAGES[page](connection, query)
            return 200, TEMPLATES.get_template(f"{page or 'overview'}.html").render(values)
    except StoreError as error:
        problem = Unshowable(503, "The audit store cannot be read", str(error))
    except Unshowable as error:
        problem = error
    return problem.status, TEMPLATES.get_template("problem.html").render(values, problem=problem)
