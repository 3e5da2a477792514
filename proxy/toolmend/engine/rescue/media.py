"""Mends the files that the API complains of, and every other that has the fault which it states."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from toolmend.engine.rescue import images, pdfs
from toolmend.engine.rescue.complaint import Complaint, Position, Trouble, position_of
from toolmend.engine.rescue.images import Header
from toolmend.rules.media import notes
from toolmend.rules.media.survey import verdict_on
from toolmend.wire import files
from toolmend.wire.media import MEDIA, Placed, files_in, read_source
from toolmend.wire.request import Request
from toolmend.wire.splice import Edit, Path, changes

# For all attempts of one request together. A file of a few kilobytes can hold millions of pixels.
MAX_PIXELS_DECODED = 1_000_000_000

_NOTED = {
    Trouble.URL: (notes.GONE, "The API could not download this file."),
    Trouble.LOCKED: (notes.LOCKED, "This PDF needs a password."),
    Trouble.PAGES: (notes.TOO_LONG, "This PDF has more pages than the API takes."),
    Trouble.CORRUPT: (notes.CORRUPT, "This file is damaged, or is not the kind of file that it says."),
    Trouble.PIXELS: (notes.TOO_LARGE, "This image is too large for the API, and could not be scaled down."),
}


class GiveUp(Exception):
    """Sending again would be of no use, or mending would cost too much."""


class Mend(NamedTuple):
    placed: Placed
    problem: str
    edits: dict[Path, Edit]


@dataclass(eq=False)
class _File:
    placed: Placed
    request: Request
    named: bool

    @cached_property
    def source(self) -> dict[str, Any]:
        return read_source(self.placed.block.source)

    @property
    def data(self) -> str:
        """Empty for a file that is given by URL or id."""
        data = self.source.get("data")
        return data if isinstance(data, str) else ""

    @property
    def is_image(self) -> bool:
        return self.placed.block.type == "image"

    def read(self) -> bytes:
        return files.decoded(self.data) or b""

    def block(self) -> dict[str, Any]:
        return dict(msgspec.json.decode(self.request.node.at(self.placed.path).raw))

    def noted(self, trouble: Trouble) -> Mend:
        note, problem = _NOTED[trouble]
        block = self.block()
        edits = changes(block, notes.in_place_of(block, note), self.placed.path)
        return Mend(self.placed, problem, dict(edits))

    def rewritten(self, problem: str, **source: str) -> Mend:
        edits = changes(self.source, self.source | source, (*self.placed.path, "source"))
        return Mend(self.placed, problem, dict(edits))


class MediaRescue:
    """It lasts for all attempts of one request, in which no file changes its place."""

    def __init__(self, checkpoint: Callable[[], None]) -> None:
        self._checkpoint = checkpoint
        self._limits = {Trouble.PIXELS: sys.maxsize, Trouble.BYTES: sys.maxsize}
        self._originals: dict[Path, bytes] = {}  # an image is scaled from these, never from a scaled one
        self._pixels_left = MAX_PIXELS_DECODED

    def mend(self, request: Request, complaint: Complaint) -> list[Mend]:
        """Raises `GiveUp`."""
        found, trouble = _files(request, set(complaint.positions)), complaint.trouble
        if trouble in self._limits:
            self._limits[trouble] = min(self._limits[trouble], complaint.limit)
            return list(filter(None, (self._scaled(file) for file in found if file.is_image)))
        if trouble is Trouble.ENCODING:
            return list(filter(None, map(_encoded_again, found)))
        if trouble is Trouble.PAGES:
            faulty = _too_long([file for file in found if not file.is_image], complaint.limit)
        else:
            faulty = list(self._unreadable(found, complaint, counting=request.counting))
        return [file.noted(trouble) for file in faulty]

    def never_readable(self, request: Request) -> Iterator[Mend]:
        """Files that no limit or decoder could let through, so that they need no attempt of their own."""
        for file in _files(request, set()):
            self._checkpoint()
            raw = file.read()
            if file.data and not raw:
                yield file.noted(Trouble.CORRUPT)
            elif not file.is_image and b"/Encrypt" in raw and pdfs.examine(raw).locked:
                yield file.noted(Trouble.LOCKED)

    def _may_decode(self, header: Header) -> bool:
        self._checkpoint()
        if header.within_cap:
            self._pixels_left -= math.prod(header.size)
        if self._pixels_left < 0:
            raise GiveUp
        return header.within_cap

    def _scaled(self, file: _File) -> Mend | None:
        max_side, max_bytes = self._limits[Trouble.PIXELS], self._limits[Trouble.BYTES]
        current = file.read()
        header = images.header_of(current)
        too_many_pixels = max(header.size) > max_side if header else file.named
        if not (too_many_pixels or len(file.data) > max_bytes):
            return None
        match file.block():
            case {"transformations": {"oversized_image": "error"}}:
                raise GiveUp  # the application wants to know before this image is scaled
        original = self._originals.setdefault(file.placed.path, current)
        header = images.header_of(original)
        if header and self._may_decode(header) and (new := images.scaled_down(original, max_side, max_bytes)):
            problem = "This image of {} by {} pixels is too large for the API. It went as {} by {}."
            sizes = (*header.size, *new.size)
            return file.rewritten(problem.format(*sizes), media_type=new.media_type, data=new.data)
        return file.noted(Trouble.PIXELS)

    def _unreadable(self, found: list[_File], complaint: Complaint, *, counting: bool) -> Iterator[_File]:
        named = {bytes(file.placed.block.source) for file in found if file.named}
        kinds = {file.placed.block.type for file in found if file.named} or MEDIA
        # A token count stops at the first PDF that fails, whatever its error lists.
        may_be_more = counting or not complaint.names_all
        for file in found:
            suspected = may_be_more and file.data and file.placed.block.type in kinds
            if bytes(file.placed.block.source) in named or (
                suspected and self._fails_alike(file, complaint.trouble)
            ):
                yield file

    def _fails_alike(self, file: _File, trouble: Trouble) -> bool:
        self._checkpoint()
        raw = file.read()
        if not file.is_image:
            pdf = pdfs.examine(raw)
            return (trouble is Trouble.LOCKED and pdf.locked) or (trouble is Trouble.CORRUPT and pdf.damaged)
        if trouble is not Trouble.CORRUPT:
            return False
        header = images.header_of(raw)
        return header is None or (self._may_decode(header) and not images.is_whole(raw))


def _files(request: Request, named: set[Position]) -> list[_File]:
    # A fault that the request itself still shows is one that the policy has chosen to leave.
    places = [placed for placed in files_in(request.history) if verdict_on(placed, request) is None]
    places.sort(key=lambda placed: position_of(placed.path))
    return [_File(placed, request, position_of(placed.path) in named) for placed in places]


def _encoded_again(file: _File) -> Mend | None:
    """Base64 in lines or in the alphabet for URLs holds a sound file."""
    raw = file.read()
    if raw and (plain := files.encoded(raw)) != file.data:
        return file.rewritten("This file's base64 is not in the plain form that the API wants.", data=plain)
    return file.noted(Trouble.CORRUPT) if file.data and not raw else None


def _too_long(documents: list[_File], limit: int) -> list[_File]:
    pages = {file: pdfs.examine(file.read()).pages if file.data else 0 for file in documents}
    if not any(file.named and 0 < pages[file] <= limit for file in documents):
        return [file for file in documents if file.named or pages[file] > limit]
    # The limit is on all of them together. The earliest stay, as they did on earlier turns.
    surplus = []
    for file in documents:
        if pages[file] > limit:
            surplus.append(file)
        else:
            limit -= pages[file]
    return surplus or [file for file in documents if file.named]
