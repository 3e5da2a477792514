"""A command's words, told apart into flags, their values and operands."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple


class Text(NamedTuple):
    """A word, or what flows through a pipe."""

    text: str = ""  # as far as it is known
    sources: frozenset[str] = frozenset()  # the programs whose output is in it


def joined(texts: Sequence[Text], between: str = " ") -> Text:
    return Text(between.join(each.text for each in texts), sources_of(texts))


def sources_of(texts: Iterable[Text]) -> frozenset[str]:
    return frozenset().union(*(each.sources for each in texts))


def by_program(table: dict[str, str]) -> dict[str, frozenset[str]]:
    """From a table whose keys and values are both lists, written with spaces."""
    return {name: frozenset(words.split()) for names, words in table.items() for name in names.split()}


class Arguments:
    def __init__(self, words: Sequence[Text], valued: Collection[str], *, leading: bool = False) -> None:
        """`valued` are the flags that take a value. With `leading`, flags end at the first operand."""
        self.flags: list[str] = []
        self.operands: list[Text] = []
        self._values: dict[str, list[Text]] = defaultdict(list)
        rest = iter(words)
        for word in rest:
            if word.text == "--":
                self.operands += rest
            elif word.text.startswith("-") and word.text != "-":
                if wanting := self._flag(word, valued):
                    self._values[wanting].append(next(rest, Text()))
            else:
                self.operands += [word, *rest] if leading else [word]

    def _flag(self, word: Text, valued: Collection[str]) -> str | None:
        """Gives the flag, if the next word is its value."""
        name, equals, value = word.text.partition("=")
        if name.startswith("--") or name in valued:
            self.flags.append(name)
            if equals:
                self._values[name].append(word._replace(text=value))
            return name if name in valued and not equals else None
        for position, letter in enumerate(word.text[1:], 2):
            if not letter.isalnum():
                break
            self.flags.append(flag := f"-{letter}")
            if flag in valued and position == len(word.text):
                return flag
            if flag in valued:
                self._values[flag].append(word._replace(text=word.text[position:]))
                return None
        if name not in self.flags[-1:]:
            self.flags.append(name)  # some programs have long flags with one dash
        return None

    def has(self, *flags: str) -> bool:
        return any(flag in self.flags for flag in flags)

    def values(self, *flags: str) -> list[Text]:
        return [value for flag in flags for value in self._values.get(flag, ())]


_GREP = (
    "-e -f -m -A -B -C --regexp --file --max-count --context --after-context --before-context --include "
    "--exclude --exclude-dir"
)
# Of the programs that the presets look into. Any other's values count as operands.
VALUED = by_program(
    {
        "git": "-C -c -m -F -o -S -G --git-dir --work-tree --namespace --message --push-option --repo --grep",
        "grep egrep fgrep zgrep": f"{_GREP} -d -D --exclude-from",
        "rg ag ack": f"{_GREP} -g -t -T -r --glob --iglob --type --type-not --replace --ignore "
        "--ignore-file --ignore-dir --max-depth --max-filesize -j --threads -M --max-columns -E --encoding "
        "-G --color --colors --sort --sortr --type-add",
        "sed gsed": "-e -f --expression --file",
        "awk gawk mawk": "-F -v -f",
        "gpg": "-o -r --output --recipient",
        "jq yq": "-f --from-file --indent --arg --argjson",
        "head tail": "-n -c",
        "cut": "-d -f -c -b",
        "sort": "-o -k -t",
        "diff": "-x -I --exclude",
        "cp install": "-t -m -o -g --target-directory",
        "scp": "-i -P -o -F -J",
        "rsync": "-e -f --rsh --exclude --include --filter --exclude-from",
        "tar": "-f -C -X --file --directory --exclude",
        "zip": "-x",
        "openssl": "-in -out",
        "curl": "-d -F -T -o -H -X -u -A -K --data --data-binary --data-urlencode --data-raw --json --form "
        "--upload-file --output --output-dir --header --request --user",
        "wget": "-O -o -P --directory-prefix --output-document --post-file --body-file",
        "kubectl oc": "-n -c -f -l -o --namespace --context --kubeconfig --container",
        "helm": "-n --namespace --kube-context --kubeconfig",
        "docker podman": "-H -f -p --host --context --file --project-name --profile --env-file",
        "aws gcloud az": "--profile --region --project --output --endpoint-url",
        "remove-item get-content get-childitem copy-item": "--filter --include --exclude --erroraction "
        "--encoding --tail --totalcount --destination",
        "select-string": "--pattern --exclude --path --literalpath --context --encoding",
        "set-content add-content out-file": "--value --encoding",
        "invoke-webrequest invoke-restmethod": "--outfile --infile",
    }
)
