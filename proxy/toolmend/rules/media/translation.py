"""Other formats' blocks, as the API's own. A shape that is not listed may be a new feature, and passes."""

from __future__ import annotations

import json

from toolmend.rules.media import notes
from toolmend.rules.media.sources import Json, Setting, Verdict, holding_text, sound
from toolmend.wire import files

TYPES = frozenset(
    {"resource", "resource_link", "audio"}  # MCP's
    | {"image_url", "input_image", "file", "input_file", "input_audio", "input_text", "output_text"}
)
_MAX_TITLE = 500
_NOT_FOR_THE_MODEL = ("annotations", "_meta", "icons", "cache_control")


def judge(block: Json, setting: Setting) -> Verdict | None:
    mended = _from_mcp(block, setting) or _from_openai(block, setting) or _from_a_framework(block, setting)
    if mended is None:
        return None
    problem = f"This `{block['type']}` block is in another format than the Messages API's."
    return Verdict("foreign-block", problem, mended | notes.marker_of(block))


def _from_mcp(block: Json, setting: Setting) -> Json | None:
    match block:
        case {"type": "image", "data": str(data), "mimeType": label}:
            return _file(data, label, setting)
        case {"type": "audio", "data": str(), "mimeType": _}:
            return _note(notes.AUDIO)
        case {"type": "resource", "resource": {"text": str(text)} as resource}:
            return _titled(holding_text(block, text, setting), resource.get("uri"))
        case {"type": "resource", "resource": {"blob": str(data)} as resource}:
            return _titled(_file(data, resource.get("mimeType"), setting), resource.get("uri"))
        case {"type": "resource_link", "uri": str()}:
            link = {key: value for key, value in block.items() if key not in _NOT_FOR_THE_MODEL}
            return holding_text(block, json.dumps(link, ensure_ascii=False), setting)
    return None


def _from_openai(block: Json, setting: Setting) -> Json | None:
    match block:
        case {"type": "image_url" | "input_image", "image_url": str(url) | {"url": str(url)}}:
            return _linked("image", url, setting)
        case {"type": "input_file", "file_url": str(url)}:
            return _titled(_linked("document", url, setting), block.get("filename"))
        case {"type": "file", "file": {"file_data": str(data)} as file}:
            return _titled(_file(data, None, setting), file.get("filename"))
        case {"type": "input_file", "file_data": str(data)}:
            return _titled(_file(data, None, setting), block.get("filename"))
        case {"type": "input_image" | "input_file", "file_id": str()} | {"file": {"file_id": str()}}:
            return _note(notes.ELSEWHERE)  # the file is with OpenAI
        case {"type": "input_audio", "input_audio": _}:
            return _note(notes.AUDIO)
        case {"type": "input_text" | "output_text", "text": str(text)}:
            return {"type": "text", "text": text}
    return None


def _from_a_framework(block: Json, setting: Setting) -> Json | None:
    """LangChain and the Vercel AI SDK keep the data or the URL on the block itself."""
    if block["type"] not in ("image", "file"):
        return None
    label = block.get("mime_type") or block.get("mediaType") or block.get("media_type")
    if block["type"] == "file" and label is None:
        return None  # a row of a listing, more likely
    match block:
        case {"base64": str(data)} | {"data": str(data)} | {"image": str(data)} | {"url": str(data)}:
            if data.startswith(("https://", "http://")):
                return _linked("image" if block["type"] == "image" else "document", data, setting)
            return _titled(_file(data, label, setting), block.get("filename"))
    return None


def _note(text: str) -> Json:
    return {"type": "text", "text": text}


def _file(data: str, label: object, setting: Setting) -> Json:
    if inside := files.from_data_url(data):
        data, label = inside.data, inside.label or label
    source = {"type": "base64", "media_type": label or "application/octet-stream", "data": data}
    return sound({"type": "image", "source": source}, setting)


def _linked(kind: str, url: str, setting: Setting) -> Json:
    if not url.lower().startswith(("https://", "http://")):
        return (
            _file(url, None, setting)
            if ":" not in url or files.from_data_url(url)
            else _note(notes.ELSEWHERE)
        )
    if not setting.takes_urls:
        return _note(notes.ELSEWHERE)
    citations = {"citations": {"enabled": True}} if kind == "document" and setting.cited else {}
    return {"type": kind, "source": {"type": "url", "url": url}, **citations}


def _titled(block: Json, name: object) -> Json:
    if block["type"] == "document" and isinstance(name, str) and name:
        return block | {"title": name[:_MAX_TITLE]}
    return block
