"""Programs that run code, and where each takes it from."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from toolmend.policy.shell.arguments import Arguments, Text, by_program, joined

Language: TypeAlias = Literal["bash", "powershell", "prompt", "other"]

_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "csh", "tcsh")
_SHELL_VALUED = ("-o", "-O", "--rcfile", "--init-file")
# The flags whose value is the code itself.
_INLINE = by_program(
    {
        "python pypy py": "-c",
        "perl": "-e -E",
        "ruby lua osascript": "-e",
        "node nodejs": "-e -p --eval --print",
        "php": "-r",
    }
)
_OTHER_VALUED = frozenset(["-m", "-W", "-X", "-M", "--require", "--input-type"])
_POWERSHELL_VALUED = re.compile(r"-(?:ex\w*|ep|w\w*|v\w*|[io]\w*format)")
_STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0")


class Code(NamedTuple):
    language: Language
    inline: Text | None = None
    file: Text | None = None  # with neither, it is the standard input
    parameters: Sequence[Text] = ()  # a shell's, from $0
    reads: Sequence[Text] = ()  # the files that a one-line filter is given


def _from_file(language: Language, operands: Sequence[Text]) -> Code:
    named = operands and not operands[0].text.startswith(_STANDARD_INPUT)
    return Code(language, file=operands[0] if named else None)


def code_of(program: str, words: Sequence[Text]) -> Code | None:
    if program in _SHELLS:
        words = [word for word in words if not re.fullmatch(r"\+[a-z]+", word.text)]  # as in `+x`
        arguments = Arguments(words, _SHELL_VALUED, leading=True)
        if arguments.has("-n", "--version"):
            return None
        if arguments.has("-c"):
            return Code("bash", joined(arguments.operands[:1]), parameters=arguments.operands[1:])
        return _from_file("bash", [] if arguments.has("-s") else arguments.operands)
    if program in ("source", "."):
        return _from_file("bash", words)
    if program in ("deno", "bun") and words and words[0].text == "run":
        return _from_file("other", Arguments(words[1:], (), leading=True).operands)
    if program == "trap":
        return Code("bash", joined(words[:1]))
    if program == "invoke-expression":
        operands = Arguments(words, ()).operands
        return Code("powershell", joined(operands) if operands else None)
    if program in ("powershell", "pwsh"):
        return _powershell(words)
    if program == "cmd":
        start = next((i for i, word in enumerate(words) if word.text.lower() in ("/c", "//c", "/k")), None)
        return Code("prompt", None if start is None else joined(words[start + 1 :]))
    if inline := _INLINE.get(program.rstrip("0123456789.")):
        arguments = Arguments(words, inline | _OTHER_VALUED, leading=True)
        if given := arguments.values(*inline):
            filters = program in ("perl", "ruby") and arguments.has("-n", "-p") and not arguments.has("-i")
            return Code("other", joined(given), reads=arguments.operands if filters else ())
        return None if arguments.has("-m", "--version") else _from_file("other", arguments.operands)
    return None


def _powershell(words: Sequence[Text]) -> Code:
    position = 0
    while position < len(words) and (flag := words[position].text.lower()).startswith("-") and flag != "-":
        if flag in ("-f", "-file"):
            return _from_file("powershell", words[position + 1 :])
        position += 2 if _POWERSHELL_VALUED.fullmatch(flag) else 1
    code = joined(words[position:])
    return Code("powershell", code if code.text not in ("", "-") else None)
