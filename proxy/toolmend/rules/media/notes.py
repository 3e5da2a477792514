"""What stands in for media that the API cannot take.

This is a stored format, as `engine/repair/wording.py` is. A note quotes nothing of the request or the API.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

EMPTY = "[A file was attached here, but it was empty. If you need it, fetch it again or ask for it.]"
UNSUPPORTED = (
    "[A file was attached here in a format that you cannot read. "
    "If you need it, get it as PNG, JPEG, PDF or plain text.]"
)
AUDIO = "[A sound recording was attached here, which you cannot hear. If you need it, get a transcript.]"
ELSEWHERE = (
    "[A file was attached here by a link or an id that cannot be followed. "
    "If you need it, get the file itself.]"
)
FOLLOWS = "[A PDF was attached here. It follows this document.]"
CORRUPT = (
    "[{file} was attached here, but it is damaged and could not be read. "
    "If you need it, get a new copy or another format; the same file will fail again.]"
)
LOCKED = "[A PDF was attached here, but it needs a password. If you need it, get a copy that has none.]"
TOO_LONG = (
    "[A PDF was attached here, but it has too many pages to be read. "
    "If you need it, get the pages that matter, or its text.]"
)
TOO_LARGE = (
    "[{file} was attached here, but it is too large to be read. "
    "If you need it, get a smaller version or a part of it.]"
)
GONE = (
    "[{file} was attached here by a link, but it could not be downloaded. "
    "If you need it, get a new link or the file itself.]"
)


def text_source(text: str) -> dict[str, Any]:
    return {"type": "text", "media_type": "text/plain", "data": text}


def is_more_than_its_file(block: Mapping[str, Any]) -> bool:
    """Such a document must stay one: its title is text to keep, and citations count the documents."""
    citations = block.get("citations")
    cited = isinstance(citations, dict) and citations.get("enabled")
    return block["type"] == "document" and bool(block.get("title") or block.get("context") or cited)


def marker_of(block: Mapping[str, Any]) -> dict[str, Any]:
    return {"cache_control": block["cache_control"]} if "cache_control" in block else {}


def in_place_of(block: Mapping[str, Any], note: str) -> dict[str, Any]:
    text = note.format(file="A document" if block["type"] == "document" else "An image")
    if is_more_than_its_file(block):
        return {**block, "source": text_source(text)}
    return {"type": "text", "text": text, **marker_of(block)}
