"""Names that the API takes, in place of tool names and property keys that it refuses.

This is a stored format: live conversations, threads and batches hold these exact names.

    stock.find    ->  stock_x2E_find_tm<8 hex digits>    each character is spelled out, so it reads back
    a long name   ->  <its start>_th<24 hex digits>      only a table of the request's tools turns it back

The digits are the start of the name's BLAKE3 hash.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec
from blake3 import blake3

from toolmend.wire.blocks import in_id_characters
from toolmend.wire.splice import encode

_SPELLED, _SPELLED_HASH_BYTES = "_tm", 4
_HASHED, _HASHED_HASH_BYTES = "_th", 12
# The underscore of a literal `_x` is spelled out too, wherever it could read as the start of a spelling.
_TO_SPELL = re.compile(r"[^a-zA-Z0-9_-]|_(?=x[0-9A-F]{2})")
_SPELLING = re.compile(r"_x([0-9A-F]{2,5}|10[0-9A-F]{4})_")
_SPELLED_ALIAS = re.compile(rf"(.*){_SPELLED}[0-9a-f]{{{2 * _SPELLED_HASH_BYTES}}}")
_JSON_STRING = re.compile(rb'("(?:[^"\\]++|\\.)*+")(\s*:)?|"(?s:.*)')


class Naming(NamedTuple):
    """What the API takes as one kind of name."""

    allowed: re.Pattern[str]
    longest: int

    def refuses(self, name: str) -> bool:
        return len(name) > self.longest or not self.allowed.fullmatch(name)

    def alias(self, name: str) -> str:
        digest = blake3(name.encode(errors="surrogatepass"))
        spelled = _TO_SPELL.sub(lambda found: f"_x{ord(found[0]):02X}_", name[: self.longest])
        alias = f"{spelled}{_SPELLED}{digest.hexdigest(_SPELLED_HASH_BYTES)}"
        if len(alias) <= self.longest:
            return alias
        ending = _HASHED + digest.hexdigest(_HASHED_HASH_BYTES)
        return in_id_characters(name, self.longest - len(ending)) + ending

    def read_back(self, name: str) -> str:
        """The name that this is the spelled alias of. Any other is returned as it is."""
        found = _SPELLED_ALIAS.fullmatch(name) if len(name) <= self.longest else None
        if found is None:
            return name
        own = _SPELLING.sub(lambda spelling: chr(int(spelling[1], 16)), found[1])
        return own if self.refuses(own) and self.alias(own) == name else name

    def extend(self, table: dict[str, str], taken: set[str], names: Iterable[str]) -> None:
        """Give each new name the name that it is sent under: its own, where it can. `taken` has them all.

        No two names are sent alike. Should an application use an alias as a name of its own, the name that
        comes second is aliased once more.
        """
        for name in sorted(dict.fromkeys(each for each in names if each not in table), key=self.refuses):
            sent = self.alias(name) if self.refuses(name) else name
            while sent in taken:
                sent = self.alias(sent)
            table[name] = sent
            taken.add(sent)


TOOL_NAMES = Naming(re.compile(r"[a-zA-Z0-9_-]+"), 128)
PROPERTY_KEYS = Naming(re.compile(r"[a-zA-Z0-9_.-]+"), 64)


def with_keys_renamed(text: bytes, rename: Callable[[str], str]) -> bytes:
    """JSON, whole or cut short, with the keys at every depth renamed. All else keeps its bytes."""

    def renamed(found: re.Match[bytes]) -> bytes:
        if found[2] is None:
            return found[0]
        try:
            key = msgspec.json.decode(found[1], type=str)
        except ValueError:
            return found[0]
        return found[0] if (new := rename(key)) == key else encode(new) + found[2]

    return _JSON_STRING.sub(renamed, text)
