"""Programs that run another command, which their arguments give."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from toolmend.policy.shell.arguments import VALUED, Arguments, Text, by_program, joined

# Each with its flags that take a value. `a/b` is the subcommand `b` of `a`.
_WRAPPERS = by_program(
    {
        "sudo doas pkexec": "-u -g -h -p -C -D -R -T -U --user --group --host --prompt --chdir",
        "su runuser": "-c -s -g -u --command --shell",
        "env": "-u -C -S --unset --chdir --split-string",
        "timeout gtimeout": "-s -k --signal --kill-after",
        "nice ionice stdbuf": "-n -c -i -o -e --adjustment",
        "time strace ltrace": "-o -f -e -p -s",
        "exec": "-a",
        "nohup setsid command builtin busybox caffeinate unbuffer chronic eval chroot taskset": "",
        "script": "-c --command",
        "flock": "-w -c -E --timeout --command",
        "watch": "-n --interval",
        "xargs parallel": "-I -J -n -P -L -d -s -a -E -j --max-args --max-procs --delimiter --arg-file",
        "ssh": "-b -B -c -D -E -e -F -i -J -L -l -m -O -o -p -R -S -W -w",
        "git/submodule": "",
        "sshpass": "-p -f",
        "wsl": "-d -u --distribution --user --cd",
        "npx bunx": "-p --package",
        "uv/run poetry/run pipenv/run conda/run bundle/exec pnpm/exec": "-n -p --with --python --name",
        "docker/exec podman/exec docker-compose/exec": "-e -u -w --env --user --workdir --env-file",
        "kubectl/exec oc/exec": "-n -c --namespace --container --context",
    }
)
# Their first operand is a duration, a lock, a host or the like, and no part of the command.
_WITH_OPERAND = re.compile(
    r"g?timeout|chroot|taskset|flock|ssh|git/\w+|(?:docker|podman|kubectl|oc)[\w-]*/exec"
)
_TAKE_SCRIPT = ("ssh", "watch", "eval", "git/submodule")  # they join their operands and hand them to a shell
_SCRIPT_FLAGS = by_program({"env": "-S --split-string", "flock script": "-c --command"})
FOLDER_FLAGS = by_program({"env": "-C --chdir", "sudo": "-D --chdir"})
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=|-$")


class Wrapped(NamedTuple):
    own: Arguments  # the wrapper's
    words: Sequence[Text] = ()  # the command that it runs
    script: Text | None = None  # or the shell code that it runs


def _subcommand(program: str, words: Sequence[Text]) -> tuple[str, Sequence[Text]]:
    rest = Arguments(words, VALUED.get(program, ()), leading=True).operands
    if rest and rest[0].text == "compose":
        rest = Arguments(rest[1:], VALUED.get(program, ()), leading=True).operands
    return f"{program}/{rest[0].text}" if rest else "", rest[1:]


def wrapped(program: str, words: Sequence[Text], stdin: Text) -> Wrapped | None:
    """`words` are the program's arguments."""
    name, rest = (program, words) if program in _WRAPPERS else _subcommand(program, words)
    if name not in _WRAPPERS:
        return None
    if name == "git/submodule" and not any(word.text == "foreach" for word in rest):
        return None
    valued = _WRAPPERS[name]
    if name in ("su", "runuser"):
        own = Arguments(words, valued)
        return Wrapped(own, script=next(iter(own.values("-c", "--command")), stdin))
    rest = Arguments(rest, valued, leading=True).operands
    if _WITH_OPERAND.fullmatch(name):
        rest = Arguments(rest[1:], valued, leading=True).operands
    own = Arguments(words[: len(words) - len(rest)], valued | VALUED.get(program, frozenset()))
    if name in _TAKE_SCRIPT:
        return Wrapped(own, script=joined(rest) if rest else stdin)
    if scripts := own.values(*_SCRIPT_FLAGS.get(name, ())):
        return Wrapped(own, script=joined([*scripts, *rest]))
    if name == "command" and own.has("-v", "-V"):
        return None
    if name in ("xargs", "parallel"):
        items = [stdin._replace(text=item) for item in stdin.text.split() or ["${_}"]]
        return Wrapped(own, with_items(rest, items, next(iter(own.values("-I", "-J")), Text("{}")).text))
    if name == "uv/run" and rest and rest[0].text == "-":
        return Wrapped(own, [Text("python"), *rest])
    rest = list(dropwhile(lambda word: _ASSIGNMENT.match(word.text), rest))
    if not rest and own.has("-i", "-s") and name in ("sudo", "doas"):
        return Wrapped(own, script=stdin)
    return Wrapped(own, rest)


def with_items(words: Sequence[Text], items: Sequence[Text], blank: str = "{}") -> list[Text]:
    """The command as `xargs` or `find -exec` completes it."""
    if not words:
        return []
    if not (blank and any(blank in word.text for word in words)):
        return [*words, *items]
    filled: list[Text] = []
    for word in words:
        if word.text == blank:
            filled += items
        else:
            # Inside a longer word, one item stands for all.
            filled.append(word._replace(text=word.text.replace(blank, items[0].text[:256])))
    return filled


def run_by_find(words: Sequence[Text]) -> tuple[list[Text], list[list[Text]]]:
    """The arguments that are `find`'s own, and the commands of its `-exec` actions."""
    own: list[Text] = []
    commands: list[list[Text]] = []
    current = own
    for word in words:
        if current is own and word.text in ("-exec", "-execdir", "-ok", "-okdir"):
            own.append(word)
            commands.append(current := [])
        elif current is not own and word.text in (";", "+"):
            current = own
        else:
            current.append(word)
    return own, commands
