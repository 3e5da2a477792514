"""What the commands that read the audit store share: its options, its errors and their tables."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from toolmend.audit.export import printable
from toolmend.audit.location import StoreError, locate
from toolmend.audit.rows import STATES
from toolmend.audit.search import read_time
from toolmend.audit.store import Store
from toolmend.extras import MissingExtra

F = TypeVar("F", bound=Callable[..., Any])

_UNWRAPPED = 10_000


class Unusable(click.ClickException):
    exit_code = 2  # 1 means that something was found


def to_time(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else read_time(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _all(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


store_option = click.option(
    "--audit",
    envvar="TOOLMEND_AUDIT",
    show_envvar=True,
    metavar="STORE",
    help="A SQLite path or a postgresql:// URL. By default, the one that `serve` uses.",
)
window_options = _all(
    click.option(
        "--since", callback=to_time, metavar="TIME", help="A UTC date or time, or an age such as 7d."
    ),
    click.option("--until", callback=to_time, metavar="TIME", help="The same; this moment is left out."),
    click.option("--team", metavar="NAME"),
    click.option("--app", metavar="NAME"),
)
search_options = _all(
    window_options,
    click.option("--conversation", metavar="ID"),
    click.option("--tool", metavar="NAME", help="With a call to this tool, or a result from it."),
    click.option("--rule", metavar="NAME", help="With a finding of this rule."),
    click.option("--diagnosis", metavar="KIND", help="With this diagnosis, as `report` names it."),
    click.option("--only", type=click.Choice(list(STATES), case_sensitive=False)),
)


def format_option(*forms: str) -> Callable[[F], F]:
    choice = click.Choice(forms, case_sensitive=False)
    return click.option("--format", "form", type=choice, default=forms[0], show_default=True)


@contextmanager
def open_store(audit: str | None) -> Iterator[Store]:
    try:
        store = Store(locate(audit))
        try:
            store.require_current()
            yield store
        finally:
            store.close()
    except (StoreError, MissingExtra) as error:
        raise Unusable(printable(str(error))) from None


def say(text: str = "", **style: Any) -> None:
    click.secho(printable(text), **style)


def print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """A heading that starts with `>` is for a column of numbers."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings:
        table.add_column(
            heading.lstrip(">"), justify="right" if heading.startswith(">") else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(f"{cell:,}" if type(cell) is int else str(cell))) for cell in row))
    console = Console(width=_UNWRAPPED, force_terminal=sys.stdout.isatty())
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))
