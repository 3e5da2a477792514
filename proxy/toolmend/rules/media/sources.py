"""Judges one image or document by its label and first bytes, and gives the block that it should be."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, TypeAlias

from toolmend.rules.media import notes
from toolmend.wire import files

Json: TypeAlias = dict[str, Any]

_OTHER_NAMES_FOR_LABEL = ("mediaType", "mimeType", "mime_type")
_QUOTED = re.compile(r"""b?(["'])(.*)\1""", re.DOTALL)


class Setting(NamedTuple):
    """What the API takes in a block's place."""

    cited: bool  # every document must have citations on
    takes_urls: bool
    takes_documents: bool


class Verdict(NamedTuple):
    rule: str
    problem: str
    mended: Json


def as_document(block: Json, source: Json, setting: Setting) -> Json:
    if block["type"] == "document":
        return {**block, "source": source}
    citations = {"citations": {"enabled": True}} if setting.cited else {}
    return {"type": "document", "source": source, **citations, **notes.marker_of(block)}


def holding_text(block: Json, text: str, setting: Setting) -> Json:
    if not text or text.isspace():
        return notes.in_place_of(block, notes.EMPTY)
    if setting.takes_documents or block["type"] == "document":
        return as_document(block, notes.text_source(text), setting)
    return {"type": "text", "text": text, **notes.marker_of(block)}


def _holding_image(block: Json, source: Json) -> Json:
    if block["type"] == "image":
        return {**block, "source": source}
    image = {"type": "image", "source": source}
    if notes.is_more_than_its_file(block):
        return {**block, "source": {"type": "content", "content": [image]}}
    return image | notes.marker_of(block)


def judge(block: Json, setting: Setting) -> Verdict | None:
    """None if it is sound, or if only the API can tell."""
    source = block.get("source") or {}
    if not isinstance(source, dict):
        return None
    kind, data = source.get("type"), source.get("data")
    if kind == "text" and isinstance(data, str):
        return _judge_text(block, source, setting)
    wrapped = source.get("url") if kind == "url" else data if kind in ("base64", None) else None
    if isinstance(wrapped, str) and (inside := files.from_data_url(wrapped)):
        plain = {
            "type": "base64",
            "media_type": inside.label or source.get("media_type"),
            "data": inside.data,
        }
        problem = "This file is given as a `data:` URL, where the API wants its base64 alone."
        return Verdict("media-data-url", problem, sound({**block, "source": plain}, setting))
    is_file = kind == "base64" or (kind is None and (not source or "data" in source))
    return _judge_file(block, source, setting) if is_file and isinstance(data, str | None) else None


def sound(block: Json, setting: Setting) -> Json:
    """A block of our own making, with all that is wrong with its source mended."""
    verdict = _judge_file(block, block["source"], setting)
    return verdict.mended if verdict else block


def _judge_text(block: Json, source: Json, setting: Setting) -> Verdict | None:
    if block["type"] == "image":
        problem = "This image block holds text."
        return Verdict("media-block-type", problem, holding_text(block, source["data"], setting))
    if source.get("media_type") == files.TEXT:
        return None
    problem = f"A text document must be labelled `{files.TEXT}`."
    return Verdict("media-label", problem, {**block, "source": _labelled(source, "text", files.TEXT)})


def _labelled(source: Json, kind: str, label: str) -> Json:
    kept = {key: value for key, value in source.items() if key not in _OTHER_NAMES_FOR_LABEL}
    return kept | {"type": kind, "media_type": label}


def _judge_text_as_file(block: Json, source: Json, text: str, setting: Setting) -> Verdict | None:
    if inner := _file_spelled_in(text):
        problem = "This file's base64 is wrapped in something else, where the API wants it alone."
        mended = sound({**block, "source": source | {"data": inner}}, setting)
        return Verdict("media-data-url", problem, mended)
    labelled_pdf = block["type"] == "document" and source.get("media_type") == files.PDF
    if labelled_pdf and "%PDF-" in text and text.rstrip().endswith("%%EOF"):
        return None  # a PDF after a long preamble, which some readers take
    problem = f"This {block['type']} block holds text, in a source that is for binary files."
    return Verdict("media-block-type", problem, holding_text(block, text, setting))


def _file_spelled_in(text: str) -> str | None:
    """The base64 of a file that was encoded twice, given two prefixes, or quoted as Python prints bytes."""
    text = text.strip()
    if quoted := _QUOTED.fullmatch(text):
        text = quoted[2]
    if inside := files.from_data_url(text):
        text = inside.data
    return text if files.type_of(files.first_bytes(text)) and files.decoded(text) else None


def _judge_file(block: Json, source: Json, setting: Setting) -> Verdict | None:
    data, label, kind = source.get("data"), source.get("media_type"), block["type"]
    if not data or data.isspace():
        return Verdict("empty-media", f"This {kind} has no data.", notes.in_place_of(block, notes.EMPTY))
    start = files.first_bytes(data)
    found = files.type_of(start) or (files.PDF if label == files.PDF and b"%PDF-" in start else None)
    taken = files.IMAGES if kind == "image" else (files.PDF,)
    if found == files.PDF or found in files.IMAGES:
        right = _labelled(source, "base64", found)
        if found not in taken:
            mended = (
                as_document(block, right, setting) if found == files.PDF else _holding_image(block, right)
            )
            return Verdict("media-block-type", f"This {kind} block holds a file of type `{found}`.", mended)
        problem = f"This file is `{found}`, and its source does not say so."
        return None if right == source else Verdict("media-label", problem, {**block, "source": right})
    if found is None and (text := files.text_in(data)) is not None:
        return _judge_text_as_file(block, source, text, setting)
    if found is None and (label is None or label in taken):
        return None
    problem = f"The API takes no file of {f'the type `{found}`' if found else 'this type'}."
    return Verdict("unsupported-media", problem, notes.in_place_of(block, notes.UNSUPPORTED))
