"""Carries halves of surrogate pairs through a repair, for a policy that wants them left as they are.

Our decoder reads none, so each travels as a private-use character of the same length that the body lacks.
"""

from __future__ import annotations

import re

from toolmend.wire.request import replace_lone_surrogates

_PRIVATE_USE = range(0xE000, 0xF900)
_FROM_SURROGATE = 0xE800 - 0xD800
_ESCAPE_LENGTH, _UTF8_LENGTH = 6, 3
_PRIVATE = rb"u([eEfF][0-9a-fA-F]{3})|([\xee\xef][\x80-\xbf]{2})"
# Also where JSON inside a string spells one, since a repair may parse that string.
_IN_BODY = re.compile(_PRIVATE)
_TO_RESTORE = re.compile(rb"\\\\|\\" + _PRIVATE)


def _code(match: re.Match[bytes]) -> int:
    return int(match[1], 16) if match[1] else ord(match[2].decode())


class Disguise:
    def __init__(self, body: bytes) -> None:
        readable, offsets = replace_lone_surrogates(body)
        self._taken = {_code(match) for match in _IN_BODY.finditer(body)} if offsets else set()
        self._spare = (code for code in _PRIVATE_USE if code not in self._taken)
        self._originals: dict[int, bytes] = {}
        stand_ins: dict[bytes, bytes | None] = {}
        disguised = bytearray(readable)
        for offset in offsets:
            end = offset + (_ESCAPE_LENGTH if body.startswith(b"\\", offset) else _UTF8_LENGTH)
            half = body[offset:end]
            if half not in stand_ins:
                stand_ins[half] = self._stand_in(half)
            disguised[offset:end] = stand_ins[half] or readable[offset:end]
        self.body = bytes(disguised)

    def _stand_in(self, half: bytes) -> bytes | None:
        """As a rule the same one in every request, since a new id may be a hash of it."""
        escaped = len(half) == _ESCAPE_LENGTH
        usual = (int(half[2:], 16) if escaped else ord(half.decode(errors="surrogatepass"))) + _FROM_SURROGATE
        code = next(self._spare, None) if usual in self._taken else usual
        if code is None:
            return None
        self._taken.add(code)
        self._originals[code] = half
        return rb"\u%04x" % code if escaped else chr(code).encode()

    def lifted(self, repaired: bytes) -> bytes:
        return _TO_RESTORE.sub(
            lambda match: self._originals.get(_code(match), match[0]) if match.lastindex else match[0],
            repaired,
        )
