"""How the demo looks. Colour only adds to what the text already says, so it reads the same in a pipe."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from toolmend.testing.request import Json, as_blocks

_WIDTH = 100
_SIGNATURE = re.compile(r"(<toolmend:[0-9a-f]{8})[0-9a-f]+")


class Screen:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._console.width = min(self._console.width, _WIDTH) if self._console.is_terminal else _WIDTH

    def heading(self, text: str) -> None:
        self._console.print()
        self._console.print(text, style="bold cyan")

    def say(self, text: str, style: str = "") -> None:
        self._console.print(text, style=style)

    def fact(self, label: str, text: str, style: str = "") -> None:
        row = Table.grid()
        row.add_column(width=14, style="dim")
        row.add_column(overflow="fold")
        row.add_row(f"  {label}", Text(text, style))
        self._console.print(row)

    def live(self, label: str, pieces: Iterator[str]) -> None:
        """A fact whose text is shown as it arrives, if there is any."""
        started = False
        for piece in pieces:
            if not started:
                self._console.print(f"  {label:<12}", style="dim", end="")
            started = True
            self._console.print(piece, end="", soft_wrap=True)
        if started:
            self._console.print()

    def before_and_after(self, sent: Json, received: Json) -> None:
        """The last message of two requests."""
        table = Table(box=box.SQUARE, expand=True, header_style="bold")
        for title in ("Before: the application sent", "After: the API received"):
            table.add_column(title, ratio=1, overflow="fold")
        table.add_row(_message(sent["messages"][-1]), _message(received["messages"][-1]))
        self._console.print(Padding(table, (0, 0, 0, 2)))

    def tool_use(self, records: list[Json]) -> None:
        calls = Counter(call["name"] for record in records for call in record["tool_calls"])
        results = [result for record in records for result in record["tool_results"]]
        table = Table("Tool", box=box.SQUARE, header_style="bold")
        for title in ("Calls", "Results", "Errors", "Result bytes"):
            table.add_column(title, justify="right")
        for name, count in calls.most_common():
            own = [result for result in results if result["name"] == name]
            errors, size = sum(each["is_error"] for each in own), sum(each["bytes"] for each in own)
            table.add_row(name, *map(str, (count, len(own), errors, size)))
        self._console.print(Padding(table, (0, 0, 0, 2), expand=False))


def describe_call(name: str, arguments: Json) -> str:
    return f"{name}({', '.join(f'{key}={json.dumps(value)}' for key, value in arguments.items())})"


def _message(message: Json) -> Table:
    rows = Table.grid(padding=(0, 1))
    rows.add_column(no_wrap=True)
    rows.add_column(overflow="fold")
    for block in as_blocks(message["content"]):
        is_result = block["type"] == "tool_result"
        text = " ".join(each["text"] for each in as_blocks(block["content"])) if is_result else block["text"]
        label = Text(block["type"], "magenta" if is_result else "yellow")
        rows.add_row(label, _SIGNATURE.sub(r"\1...", text))
    return rows
