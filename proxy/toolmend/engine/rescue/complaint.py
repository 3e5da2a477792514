"""Reads what the API's 400 says is wrong, and where."""

from __future__ import annotations

import enum
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from toolmend.rules.base import Rule
from toolmend.rules.media import media_url_gone, oversized_image, unreadable_media
from toolmend.rules.thinking import refused_thinking
from toolmend.wire.splice import Path

# The indexes along a path. The API spells the names between them in several ways.
Position: TypeAlias = tuple[int, ...]

_LONGEST_READ = 2000
_PLACE = re.compile(r"messages(?:\.\w{1,40}){2,20}")
_INDEX = re.compile(r"\.([0-9]{1,9})\b")


class Trouble(enum.Enum):
    """Each with the API's code and wordings for it, most specific first."""

    PIXELS = r"image_dimensions_too_large|image dimensions exceed"
    BYTES = r"image exceeds .{1,20} maximum"
    PAGES = r"A maximum of \d+ PDF pages"
    LOCKED = r"PDF specified is password protected"
    ENCODING = r"invalid base64 data"
    URL = r"media_download_failed|Unable to download the file"
    CORRUPT = (
        r"media_processing_failed|Could not process (?:image|PDF)|PDF specified was not valid"
        r"|base64\.media_type: Field required"
    )
    UNBOUND = r"bound to a different conversation"
    SIGNATURE = r"Invalid `signature` in `thinking`|Invalid `data` in `redacted_thinking`"


_LIMITS = {
    Trouble.PIXELS: re.compile(r": (\d{1,9}) pixels"),
    Trouble.BYTES: re.compile(r"> (\d{1,12}) bytes"),
    Trouble.PAGES: re.compile(r"A maximum of (\d{1,9})"),
}
_RULES = {
    Trouble.PIXELS: oversized_image.RULE,
    Trouble.BYTES: oversized_image.RULE,
    Trouble.URL: media_url_gone.RULE,
    Trouble.UNBOUND: refused_thinking.RULE,
    Trouble.SIGNATURE: refused_thinking.RULE,
}


class Complaint(NamedTuple):
    trouble: Trouble
    positions: list[Position]  # in the request as it was forwarded
    names_all: bool  # or only the first block that failed
    limit: int

    @property
    def rule(self) -> Rule:
        return _RULES.get(self.trouble, unreadable_media.RULE)

    @property
    def about_thinking(self) -> bool:
        return self.rule is refused_thinking.RULE


def position_of(path: Path) -> Position:
    return tuple(key for key in path if isinstance(key, int))


def read_complaint(error: Mapping[str, Any] | None) -> Complaint | None:
    """None unless the error names blocks, and states the limit if one was passed."""
    if error is None:
        return None
    details = error["details"] if isinstance(error.get("details"), dict) else {}
    message = str(error.get("message"))[:_LONGEST_READ]
    said = f"{details.get('error_code')} {message}"
    trouble = next((each for each in Trouble if re.search(each.value, said)), None)
    listed = details["paths"] if isinstance(details.get("paths"), list) else []
    places = filter(None, (_PLACE.match(str(text)) for text in listed or [message]))
    positions = [tuple(map(int, _INDEX.findall(place[0]))) for place in places]
    if trouble is None or not positions:
        return None
    limit = _limit(trouble, message, details)
    return Complaint(trouble, positions, bool(listed), limit) if limit or trouble not in _LIMITS else None


def _limit(trouble: Trouble, message: str, details: Mapping[str, Any]) -> int:
    side = details.get("max_side_length_pixels")
    if trouble is Trouble.PIXELS and type(side) is int:
        return max(side, 0)
    stated = _LIMITS[trouble].search(message) if trouble in _LIMITS else None
    return int(stated[1]) if stated else 0
