"""Scales images down, to the same bytes each time. Importing it imports Pillow."""

from __future__ import annotations

import io
import threading
from typing import NamedTuple

from blake3 import blake3
from cachetools import LRUCache, cached
from PIL import Image, ImageOps

from toolmend.wire.files import encoded

MAX_PIXELS = 85_000_000

_FORMATS = ("JPEG", "PNG", "GIF", "WEBP")
# The longest sides that are tried against a limit of bytes. They depend on no limit, so the outcome is the
# same in whichever order the API states its limits. Like the encoders' settings, they are a stored format.
_SIDES = (8000, 6000, 5000, 4000, 3000, 2500, 2000, 1500, 1200, 1000, 800, 600, 400, 300, 200, 100, 50, 25)
_QUALITY = 85
_REMEMBERED_BYTES = 32 * 1024 * 1024
_ENTRY_BYTES = 256


class Scaled(NamedTuple):
    media_type: str
    data: str  # in base64
    size: tuple[int, int]


def _opened(file: bytes) -> Image.Image:
    return Image.open(io.BytesIO(file), formats=_FORMATS)


def size_of(file: bytes) -> tuple[int, int] | None:
    """From the header alone. None if there is none, or if Pillow will not even open so large an image."""
    try:
        return _opened(file).size
    except Exception:  # a damaged file can raise anything
        return None


def is_whole(file: bytes) -> bool:
    try:
        _opened(file).load()
    except Exception:
        return False
    return True


@cached(
    LRUCache(_REMEMBERED_BYTES, getsizeof=lambda scaled: _ENTRY_BYTES + (len(scaled.data) if scaled else 0)),
    key=lambda file, max_side, max_bytes: (blake3(file).digest(), max_side, max_bytes),
    lock=threading.Lock(),
)
def scaled_down(file: bytes, max_side: int, max_bytes: int) -> Scaled | None:
    """None if it is damaged, or no size fits. The API counts `max_bytes` of the base64.

    It is remembered, since the application sends the same image again on every turn.
    """
    try:
        image = _opened(file)
        kind = {"GIF": "PNG", "MPO": "JPEG"}.get(str(image.format), str(image.format))
        ImageOps.exif_transpose(image, in_place=True)
        image = _in_plain_colour(image)
    except Exception:
        return None
    longest = max(image.size)
    exact = [max_side] if max_side < longest else []
    for side in (*exact, *(each for each in _SIDES if each < min(longest, max_side))):
        size = (max(1, image.width * side // longest), max(1, image.height * side // longest))
        out = io.BytesIO()
        image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3).save(out, kind, quality=_QUALITY)
        if len(data := encoded(out.getvalue())) <= max_bytes:
            return Scaled(f"image/{kind.lower()}", data, size)
    return None


def _in_plain_colour(image: Image.Image) -> Image.Image:
    """Pillow scales a palette or single bits by dropping pixels, which makes text unreadable."""
    if image.mode.startswith("I"):  # 16 bits of grey, which a conversion would clip to white
        image = image.point(lambda value: value / 256)
    grey = Image.getmodebase(image.mode) == "L" and image.mode != "P"
    mode = ("L" if grey else "RGB") + ("A" if image.has_transparency_data else "")
    return image if image.mode == mode else image.convert(mode)
