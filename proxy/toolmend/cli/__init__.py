"""The command line. Each command is the `command` of the module with its name."""

from __future__ import annotations

import atexit
import gc
from importlib import import_module

import click

_COMMANDS = ("serve", "demo", "check", "rules", "policy", "keys", "audit", "report", "replay")


class _Commands(click.Group):
    """Imports only the command that is run, to keep start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"toolmend.cli.{cmd_name}").command
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="toolmend", message="toolmend %(version)s")
def main() -> None:
    """A gateway for Claude tool use: repair, policy and audit."""
    gc.set_threshold(20_000)  # imports make many objects and little garbage
    atexit.register(gc.freeze)  # or the interpreter walks them all again as it exits
