"""Real files, made on the spot, and the blocks that carry them."""

import base64
import io
import random
from functools import cache

from PIL import Image
from pypdf import PdfWriter


def b64(raw):
    return base64.b64encode(raw).decode()


def saved(picture, kind="PNG", **options):
    out = io.BytesIO()
    picture.save(out, kind, **options)
    return out.getvalue()


@cache
def picture(width=2, height=2, kind="PNG"):
    return saved(Image.new("L", (width, height), 128), kind)


@cache
def noise(width, height):
    """A PNG that does not compress."""
    pixels = random.Random(1).randbytes(width * height)
    return saved(Image.frombytes("L", (width, height), pixels), compress_level=0)


@cache
def pdf(pages=1, password=None):
    writer = PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(72, 72)
    if password is not None:
        writer.encrypt(password, "owner")
    out = io.BytesIO()
    writer.write(out)
    return out.getvalue()


def image(raw=None, label="image/png", kind="image", **fields):
    """`raw` is the file, or its `data` as it is to be sent."""
    data = raw if isinstance(raw, str) else b64(picture() if raw is None else raw)
    return {"type": kind, "source": {"type": "base64", "media_type": label, "data": data}, **fields}


def document(raw=None, label="application/pdf", **fields):
    return image(pdf() if raw is None else raw, label, "document", **fields)


def linked(url, kind="image"):
    return {"type": kind, "source": {"type": "url", "url": url}}


def holding(*blocks, **fields):
    return {"type": "document", "source": {"type": "content", "content": list(blocks)}, **fields}


def opened(block):
    return Image.open(io.BytesIO(base64.b64decode(block["source"]["data"])))
