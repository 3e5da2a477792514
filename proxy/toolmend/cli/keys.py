"""`toolmend keys`"""

from __future__ import annotations

import json
import secrets

import click

from toolmend.policy.members import MAX_USER, is_user, key_hash


@click.group("keys")
def command() -> None:
    """Make keys for teams."""


@command.command()
@click.option("--user", help="The person whom the key names, in records, conditions and limits.")
def new(user: str | None) -> None:
    """Make a key, and print it with the hash that goes in the policy. Nothing is stored."""
    if user is not None and not is_user(user := user.strip()):
        raise click.BadParameter(f"a user is 1 to {MAX_USER} printable characters.", param_hint="--user")
    key = f"tmk_{secrets.token_urlsafe(32)}"
    entry = json.dumps({"hash": key_hash(key), "user": user} if user else key_hash(key), ensure_ascii=False)
    holder = f"{user}, as their" if user else "the team, as its"
    click.echo(f"Give this key to {holder} ANTHROPIC_API_KEY. It is not shown again.\n\n  {key}\n")
    click.echo(f"Put its hash in the policy, under the team's name:\n\n  keys: [{entry}]")
