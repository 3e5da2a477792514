"""Types, required fields and unknown fields."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from toolmend.testing.request import Json, Request

_KINDS = {str: "a valid string", dict: "an object", list: "a valid array", bool: "a valid boolean"}
_SERVER_RESULT = ({"tool_use_id": str, "content": object}, "cache_control caller")
_CALL = {"id": str, "name": str, "input": dict}

# For each type of block: its required fields with their types, and its optional fields. Other types pass.
_BLOCKS: dict[str, tuple[dict[str, Any], str]] = {
    "text": ({"text": str}, "cache_control citations"),
    "image": ({"source": dict}, "cache_control transformations"),
    "document": ({"source": dict}, "cache_control citations context title"),
    "search_result": ({"content": list, "source": str, "title": str}, "cache_control citations"),
    "thinking": ({"thinking": str, "signature": str}, ""),
    "redacted_thinking": ({"data": str}, ""),
    "tool_use": (_CALL, "cache_control caller toolset_name"),
    "tool_result": ({"tool_use_id": str}, "cache_control content is_error status toolset_name"),
    "tool_reference": ({"tool_name": str}, "cache_control"),
    "server_tool_use": (_CALL, "cache_control caller"),
    "mcp_tool_use": ({**_CALL, "server_name": str}, "cache_control"),
    "mcp_tool_result": ({"tool_use_id": str}, "cache_control content is_error"),
    "fallback": ({"from": dict, "to": dict}, "trigger"),
    "mcp_tool_listing": ({"mcp_server_name": str, "tools": list}, ""),
    "container_upload": ({"file_id": str}, "cache_control"),
    "web_search_tool_result": _SERVER_RESULT,
    "web_fetch_tool_result": _SERVER_RESULT,
    "advisor_tool_result": _SERVER_RESULT,
    "code_execution_tool_result": _SERVER_RESULT,
    "bash_code_execution_tool_result": _SERVER_RESULT,
    "text_editor_code_execution_tool_result": _SERVER_RESULT,
    "tool_search_tool_result": _SERVER_RESULT,
}
_IN_RESULT = ("text", "image", "document", "search_result", "tool_reference", "browser_state")
_IDS = {
    "tool_use": ("id", "^[a-zA-Z0-9_-]+$"),
    "tool_result": ("tool_use_id", "^[a-zA-Z0-9_-]+$"),
    "server_tool_use": ("id", "^srvtoolu_[a-zA-Z0-9_]+$"),
}
_LONE_SURROGATE = re.compile(
    "(?P<high>[\ud800-\udbff](?![\udc00-\udfff]))|(?<![\ud800-\udbff])[\udc00-\udfff]"
)


def problems(request: Request) -> Iterator[str]:
    body = request.body
    if lone := _LONE_SURROGATE.search(json.dumps(body, ensure_ascii=False)):
        half = "low" if lone["high"] else "high"
        yield f"The request body is not valid JSON: no {half} surrogate in string"
    yield from required("", body, {"model": str, "messages": list})
    yield from optional("", body, {"thread": dict, "thinking": dict, "cache_control": dict})
    if not isinstance(body.get("tools", []), list):
        yield "tools: Input should be a valid array"
    yield from _content("system", body.get("system", ""))
    for index, message in enumerate(body["messages"]):
        yield from _message(f"messages.{index}", message)


def required(prefix: str, data: Json, fields: dict[str, Any]) -> Iterator[str]:
    for name, kind in fields.items():
        if name not in data:
            yield f"{prefix}{name}: Field required"
        elif not isinstance(data[name], kind):
            yield f"{prefix}{name}: Input should be {_KINDS[kind]}"


def optional(prefix: str, data: Json, fields: dict[str, Any]) -> Iterator[str]:
    return required(prefix, data, {name: kind for name, kind in fields.items() if data.get(name) is not None})


def extra(prefix: str, data: Json, *known: str) -> Iterator[str]:
    return (f"{prefix}{name}: Extra inputs are not permitted" for name in data if name not in known)


def _message(path: str, message: Any) -> Iterator[str]:
    if not isinstance(message, dict):
        yield f"{path}: Input should be an object"
    yield from required(f"{path}.", message, {"role": str})
    if message["role"] == "system":
        yield from extra(f"{path}.", message, "role", "content", "clear_at", "output_config")
        yield from _content(f"{path}.content", message.get("content") or "")
    elif message["role"] in ("user", "assistant"):
        yield from required(f"{path}.", message, {"content": object})
        yield from extra(f"{path}.", message, "role", "content")
        yield from _content(f"{path}.content", message["content"])
    else:
        yield f'messages: Unexpected role "{message["role"]}". Allowed roles are "user" or "assistant"'


def _content(path: str, content: Any, *, in_result: bool = False) -> Iterator[str]:
    if isinstance(content, str):
        return
    if not isinstance(content, list):
        yield f"{path}: Input should be a valid array"
    for index, block in enumerate(content):
        if not isinstance(block, dict):
            yield f"{path}.{index}: Input should be an object"
        yield from required(f"{path}.{index}.", block, {"type": str})
        if in_result and block["type"] in _BLOCKS and block["type"] not in _IN_RESULT:
            yield f"{path}.{index}: Input tag '{block['type']}' does not match any of the expected tags"
        yield from _block(f"{path}.{index}.{block['type']}.", block)


def _block(prefix: str, block: Json) -> Iterator[str]:
    kind = block["type"]
    yield from optional(prefix, block, {"cache_control": dict})
    if kind not in _BLOCKS:
        return
    needed, allowed = _BLOCKS[kind]
    yield from required(prefix, block, needed)
    yield from extra(prefix, block, "type", *needed, *allowed.split())
    yield from optional(prefix, block, {"caller": dict, "is_error": bool})
    yield from optional(prefix, block, {"citations": list if kind == "text" else dict})
    if kind in _IDS:
        name, pattern = _IDS[kind]
        if not re.fullmatch(pattern, block[name]):
            yield f"{prefix}{name}: String should match pattern '{pattern}'"
    if kind == "thinking" and not block["signature"]:
        if not block["thinking"]:
            yield f"{prefix[:-1]}: each thinking block must contain thinking"
        yield f"{prefix.removesuffix('.thinking.')}: Invalid `signature` in `thinking` block"
    if kind == "redacted_thinking" and not block["data"]:
        yield f"{prefix.removesuffix('.redacted_thinking.')}: Invalid `data` in `redacted_thinking` block"
    if kind == "tool_use" and not block["name"]:
        yield f"{prefix}name: String should have at least 1 character"
    if kind == "tool_use" and len(block["name"]) > 200:
        yield f"{prefix}name: String should have at most 200 characters"
    if kind == "tool_result":
        if block.get("status") not in (None, "running", "completed", "failed"):
            yield f"{prefix}status: Input should be 'running', 'completed' or 'failed'"
        if not isinstance(block.get("content"), str | list | None):
            yield (
                f"{prefix}content: `tool_result` content must either be a string or a list of content blocks."
            )
        yield from _content(f"{prefix}content", block.get("content") or "", in_result=True)
