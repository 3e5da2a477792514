"""Which files a program reads, writes and deletes, going by its arguments."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from toolmend.policy.shell.arguments import Arguments, Text, by_program

# They show, copy or send what is in each operand. One that only uses a file, as `ssh -i` does, is not here.
_READERS = frozenset(
    """cat tac nl head tail less more bat batcat view vi vim nvim nano emacs strings xxd od hexdump hd base64
    base32 cut sort uniq paste column fold fmt rev pr expand comm join diff sdiff zcat gzip iconv source .
    gpg get-content""".split()  # noqa: SIM905
)
_SEARCHERS = ("grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "select-string", "findstr")
_SCRIPTED = ("sed", "gsed", "awk", "gawk", "mawk", "jq", "yq")
_COPIERS = ("cp", "scp", "rsync", "install", "copy-item")
_DESTINATION = ("-t", "--target-directory", "--destination")
_WRITERS = ("tee", "shred", "blkdiscard", "mkswap", "mke2fs")
_CONTENT_CMDLETS = ("set-content", "add-content", "out-file")
_ERASING = by_program(
    {
        "wipefs": "-a --all",
        "sgdisk": "-Z -z -o --zap --zap-all --clear",
        "sfdisk": "--delete",
        "parted": "mklabel mktable rm",
        "cryptsetup": "luksFormat luksErase erase",
        "nvme": "format sanitize",
        "badblocks": "-w",
    }
)
_REMOTE_COPIERS = ("aws", "gsutil", "gcloud", "docker", "kubectl")
_QUOTED_PATH = r"""\(\s*+['"]([^'"\n]{1,300})['"]"""
_OPENED_IN_CODE = re.compile(
    rf"""\b(?:open|readFile(?:Sync)?|File\.read|file_get_contents){_QUOTED_PATH}(?!\s*+,\s*+['"][wax])"""
    rf"|\bPath{_QUOTED_PATH}\)\.read_"
)
_RECURSIVE = re.compile(r"-[rR]|--r[ecursiv]*")  # a long flag may be cut short
_NAME_TESTS = ("-name", "-iname", "-path", "-ipath", "-wholename", "-regex", "-iregex")


def _texts(words: Sequence[Text]) -> list[str]:
    return [word.text for word in words]


def _after(prefix: str, words: Sequence[Text]) -> list[str]:
    return [word.text.removeprefix(prefix) for word in words if word.text.startswith(prefix)]


def _edits_in_place(program: str, arguments: Arguments) -> bool:
    return program in ("sed", "gsed", "yq") and arguments.has("-i", "--in-place", "--inplace")


def _after_script(arguments: Arguments) -> list[str]:
    """The first operand is a pattern or a script, unless a flag has given one."""
    given = arguments.values("-e", "-f", "--regexp", "--file", "--expression", "--from-file", "--pattern")
    variables = len(arguments.values("--arg", "--argjson"))  # each of jq's takes a second word
    return _texts(arguments.operands[variables + (0 if given else 1) :])


def _filtered(program: str, arguments: Arguments) -> list[str]:
    paths = _after_script(arguments)
    first = arguments.operands[0].text if arguments.operands else ""
    has_subcommand = program == "yq" and first in ("e", "ea", "eval", "eval-all")
    return paths[1:] if has_subcommand and paths[1:] else paths


def _archived(arguments: Arguments) -> list[str]:
    operands = _texts(arguments.operands)
    if not arguments.has("-c", "--create"):
        style = operands[0] if operands and not arguments.has("-x", "-t") else ""  # as in `tar czf`
        operands = operands[2 if "f" in style else 1 :] if "c" in style else []
    return operands


def _shown_by_git(arguments: Arguments) -> list[str]:
    subcommand, *paths = _texts(arguments.operands) or [""]
    shows = subcommand in ("show", "diff", "blame", "cat-file", "grep") or (
        subcommand == "log" and arguments.has("-p")
    )
    if not shows or arguments.has("--stat", "--name-only", "--name-status", "--quiet"):
        return []
    if subcommand == "grep":
        paths = paths[max(arguments.flags.count("-e"), 1) :]
    return [path.rpartition(":")[2] for path in paths if not path.startswith((":!", ":^", ":(exclude"))]


def reads(program: str, arguments: Arguments) -> list[str]:
    operands = _texts(arguments.operands)
    if program in _READERS:
        return operands[:1] if program in ("source", ".") else operands
    if program in _SEARCHERS:
        if arguments.has("-q", "-l", "-c", "--quiet", "--count", "--files", "--files-with-matches"):
            return []
        globs = _texts(arguments.values("--include", "-g", "--glob", "--iglob"))
        paths = [*_after_script(arguments), *_texts(arguments.values("--path", "--literalpath"))]
        return [*paths, *(glob for glob in globs if not glob.startswith("!"))]
    if program in _SCRIPTED:
        return [] if _edits_in_place(program, arguments) else _filtered(program, arguments)
    if program in _COPIERS:
        copied = operands if arguments.values(*_DESTINATION) else operands[:-1]
        return [re.sub(r"^[\w.@-]{2,}:", "", path) for path in copied]  # less a host's name
    if program == "curl":
        data = arguments.values("-d", "-F", "--data", "--data-binary", "--data-urlencode", "--json", "--form")
        named = [found[1] for each in data if (found := re.match(r"(?:[\w-]+=?)?[@<]([^;]+)", each.text))]
        local = _after("file://", arguments.operands)
        return [*named, *local, *_texts(arguments.values("-T", "--upload-file"))]
    if program == "git":
        return _shown_by_git(arguments)
    if program in _REMOTE_COPIERS and "cp" in operands[:2]:
        return [path.rpartition(":")[2] for path in operands[operands.index("cp") + 1 : -1]]
    if operands[:2] == ["gist", "create"] or (program in ("7z", "7za") and operands[:1] == ["a"]):
        return operands[2:]
    if program == "tar":
        return _archived(arguments)
    if program == "zip":
        return operands[1:]
    if program == "dd":
        return _after("if=", arguments.operands)
    if program == "openssl" and not arguments.has("-noout", "-pubout", "-out"):
        return _texts(arguments.values("-in"))
    return _texts(arguments.values("--post-file", "--body-file", "--infile"))


def opened_in(code: str) -> list[str]:
    """The files that a program in another language plainly opens."""
    return ["".join(paths) for paths in _OPENED_IN_CODE.findall(code)]


def _erases_disk(program: str, arguments: Arguments) -> bool:
    """These programs can also just look at one."""
    words = {*arguments.flags, *_texts(arguments.operands)}
    return bool(words & _ERASING.get(program, frozenset())) and "--no-act" not in words


def writes(program: str, arguments: Arguments) -> list[str]:
    operands = _texts(arguments.operands)
    if program in _CONTENT_CMDLETS:
        return operands[:1]
    if program in _WRITERS or program.startswith(("mkfs", "newfs")):
        return operands
    if _erases_disk(program, arguments):
        return operands
    if program in (*_COPIERS, "mv"):
        return _texts(arguments.values(*_DESTINATION)) or operands[-1:]
    if _edits_in_place(program, arguments):
        return _after_script(arguments)
    if program == "dd":
        return _after("of=", arguments.operands)
    folder = "".join(_texts(arguments.values("-P", "--directory-prefix", "--output-dir"))[-1:])
    named_by_url = [posixpath.join(folder, posixpath.basename(url.partition("?")[0])) for url in operands]
    if program == "curl":
        by_url = arguments.has("-O", "--remote-name")
        named = [posixpath.join(folder, name) for name in _texts(arguments.values("-o", "--output"))]
        return named_by_url if by_url else named
    if program == "wget":
        return _texts(arguments.values("-O", "--output-document")) or named_by_url
    return _texts(arguments.values("--outfile"))


def writes_its_input(program: str, arguments: Arguments) -> bool:
    """Whether text in its arguments or its input ends up in a file."""
    return program in (*_CONTENT_CMDLETS, "patch", "apply_patch") or _edits_in_place(program, arguments)


def deletes(program: str, arguments: Arguments, stdin: Text) -> list[str]:
    """With all that is below them."""
    operands = arguments.operands
    if program == "rm" and not any(map(_RECURSIVE.fullmatch, arguments.flags)):
        operands = [word for word in operands if "find" in word.sources]  # which recurses for it
    elif program == "remove-item":
        operands = operands or [Text(line) for line in stdin.text.splitlines()]
        if arguments.has("--whatif", "--filter", "--include"):
            operands = []
        elif not arguments.has("--recurse"):
            operands = [word for word in operands if word.text.endswith("/**")]  # from a listing that does
    elif program == "rsync":
        mirrors = any(flag == "--del" or flag.startswith("--delete") for flag in arguments.flags)
        operands = operands[-1:] if mirrors and not arguments.has("-n", "--dry-run") else []
    elif program not in ("rm", "rimraf"):
        operands = []
    return _texts(operands)


def found_by(words: Sequence[str]) -> list[str]:
    """What `find` stands for: its folders or, if it picks by name, those names in them."""
    words = [word for word in words if word not in ("-H", "-L", "-P")]
    first_test = next((i for i, word in enumerate(words) if word.startswith(("-", "(", "!"))), len(words))
    folders, tests = words[:first_test] or ["."], words[first_test:]
    names: list[str] = []
    for before, test, value in zip(["", *tests], tests, [*tests[1:], ""], strict=False):
        if test in _NAME_TESTS and before not in ("!", "-not"):
            names.append(value.rstrip("/*").rpartition("/")[2] if "/" in value else value)
        elif test == "-empty":
            names.append("(empty)")
        elif test == "-prune" and value in ("-o", "-or"):
            names.clear()
    return [posixpath.join(folder, "**", name) for folder in folders[:32] for name in names[:32]] or folders
