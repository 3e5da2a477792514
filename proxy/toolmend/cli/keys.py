"""`toolmend keys`"""

from __future__ import annotations

import secrets

import click

from toolmend.policy.snapshot import key_hash


@click.group("keys")
def command() -> None:
    """Make keys for teams."""


@command.command()
def new() -> None:
    """Make a key, and print it with the hash that goes in the policy. Nothing is stored."""
    key = f"tmk_{secrets.token_urlsafe(32)}"
    click.echo(f"Give this key to the team, as its ANTHROPIC_API_KEY. It is not shown again.\n\n  {key}\n")
    click.echo(f'Put its hash in the policy, under the team\'s name:\n\n  keys: ["{key_hash(key)}"]')
