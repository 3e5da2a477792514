"""Rewrites PowerShell, and the Windows command prompt's language, into plain bash with the same commands.

Aliases become their cmdlets, whose parameters are written like `--recurse`. Expressions are not understood:
they end up as commands that no rule knows.
"""

from __future__ import annotations

import re

from toolmend.policy.shell.limits import Budget
from toolmend.policy.shell.plain_bash import quote

_CMDLETS = {
    "remove-item": "rm ri del erase rd rmdir",
    "get-content": "cat gc type",
    "get-childitem": "ls dir gci",
    "set-content": "sc",
    "add-content": "ac",
    "copy-item": "cp copy cpi",
    "select-string": "sls",
    "invoke-webrequest": "iwr",
    "invoke-restmethod": "irm",
    "invoke-expression": "iex",
    "cd": "set-location sl chdir push-location",
    "echo": "write-output write",
}
_ALIASES = {alias: cmdlet for cmdlet, aliases in _CMDLETS.items() for alias in aliases.split()}
_CMDLET = re.compile(r"(?:get|set|add|remove|copy|select|invoke|out|new|start|format|clear)-\w+")
_RECURSE = re.compile(
    r"(?i)-(?:r(?:e(?:c(?:u(?:r(?:se?)?)?)?)?)?|rf|fr)(?::\$true)?|(?:/[a-z])*/s(?:/[a-z])*"
)
_TOKEN = r"""(?P<space>(?:[ \t\r,]|`\r?\n|<\#.*?(?:\#>|\Z)|\#[^\n]*+)++) | (?P<end>&&|\|\||[\n;{}]%s)
    | (?P<pipe>\|) | (?P<open>[$@]?\() | (?P<close>\)) | (?P<redirect>[\d*]?>&\d|[\d*]?>>?|<)
    | \$(?P<assigned>[A-Za-z_]\w*+)[ \t]*+=[ \t]*+ | @(?P<mark>['"])\r?\n(?P<block>.*?)(?:\n(?P=mark)@|\Z)
    | (?P<word>(?:'[^']*+'|"(?:[^"`]++|`.)*+"|\$\{[^{}]*+\}|`.|[^\s,;{}|()<>&'"`])++) | ."""
_IN_POWERSHELL = re.compile(_TOKEN % "", re.VERBOSE | re.DOTALL | re.ASCII)
_IN_PROMPT = re.compile(_TOKEN % "|&", re.VERBOSE | re.DOTALL | re.ASCII)
_PART = re.compile(r"""'(?P<literal>[^']*+)'|`(?P<escaped>.)|(?P<quote>")|[^'"`]++|.""", re.DOTALL)
_SUBEXPRESSION = re.compile(r'"(?:& ?\{ ?)?\$\((.*)\)[ }]*"')
_VARIABLE = re.compile(r"\$\{?(?:env:)?([A-Za-z_]\w*)\}?|%(\w+)%", re.IGNORECASE | re.ASCII)
# .NET methods that do what a cmdlet does.
_METHODS = {
    "downloadstring": "invoke-restmethod",
    "readalltext": "get-content",
    "readalllines": "get-content",
}


def _word(text: str) -> str:
    parts = []
    for part in _PART.finditer(text):
        if part.lastgroup is None:
            pieces = _VARIABLE.split(part[0])  # text, then each variable's two groups and the text after it
            parts.append(quote(pieces[0]))
            for name, in_percents, rest in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
                parts.append(f'"${{{(name or in_percents).upper()}}}"{quote(rest)}')
        elif part.lastgroup != "quote":
            parts.append(quote(part[part.lastgroup]))
    return "".join(parts) or "''"


def _argument(text: str, program: str) -> str:
    if program == "remove-item" and _RECURSE.fullmatch(text):
        return "--recurse"
    if _CMDLET.fullmatch(program) and (parameter := re.fullmatch(r"-([A-Za-z]+)(?::(.*))?", text)):
        return f"--{parameter[1].lower()} {_word(parameter[2]) if parameter[2] else ''}"
    return _word(text)


def from_powershell(source: str, budget: Budget, *, prompt: bool = False) -> str:
    budget.spend("characters", len(source))
    return _Rewriter(source, budget, prompt).statements()


class _Rewriter:
    def __init__(self, source: str, budget: Budget, prompt: bool) -> None:
        self._tokens = (_IN_PROMPT if prompt else _IN_POWERSHELL).finditer(source)
        self._budget = budget

    def statements(self, method: str = "") -> str:
        """Up to the end, or to a closing parenthesis. `method` is the command whose arguments these are."""
        done: list[str] = []
        stages: list[list[str]] = [[method] if method else []]
        program, assigned, previous = method, "", ""
        with self._budget.nested():
            for token in self._tokens:
                self._budget.spend("words")
                kind, words = token.lastgroup, stages[-1]
                if kind == "close":
                    break
                if kind == "end" and (words or len(stages) == 1):
                    done.append(_statement(stages, assigned))
                    stages, assigned = [[]], ""
                elif kind == "pipe":
                    self._budget.spend("pipes")
                    stages.append([])
                elif kind == "assigned":
                    assigned = token["assigned"].upper()
                elif kind == "open":
                    called = _METHODS.get(re.split(r"[.:]", previous)[-1].lower(), "")
                    # In a command's place, a group is only a value, unless `&` calls it.
                    lead = [] if words or previous == "&" else ["echo"]
                    words += [*lead, f'"$({self.statements(called)})"']
                elif kind == "redirect":
                    words += [*([] if words else [":"]), token[0].replace("*", "")]
                elif kind == "block":
                    words += [*([] if words else ["echo"]), quote(token["block"])]
                elif kind == "word" and words and (inner := _SUBEXPRESSION.fullmatch(token[0])):
                    words.append(f'"$({from_powershell(inner[1], self._budget)})"')
                elif kind == "word" and words:
                    words.append(_argument(token[0], program))
                elif kind == "word":
                    program = _ALIASES.get(token[0].lower(), token[0].lower())
                    is_value = token[0][0] in "'\"$" and previous != "&"
                    words += ["echo", _word(token[0])] if is_value else [_word(program)]
                previous = previous if kind == "space" else token[0]
        return ";".join(filter(None, [*done, _statement(stages, assigned)])) or ":"


def _statement(stages: list[list[str]], assigned: str) -> str:
    pipeline = " | ".join(" ".join(words) for words in stages if words)
    return f'{assigned}="$({pipeline})"' if assigned and pipeline else pipeline
