"""Shorthand for the example requests that the rules carry."""

from __future__ import annotations

from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]

MARKER: Json = {"type": "ephemeral"}
QUESTION: Json = {"role": "user", "content": "What is the weather in Lisbon?"}
WEB_SEARCH: Json = {"type": "web_search_20250305", "name": "web_search"}
SEARCH_CALL: Json = {
    "type": "server_tool_use",
    "id": "srvtoolu_1",
    "name": "web_search",
    "input": {"query": "Lisbon events"},
}
SEARCH_RESULT: Json = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
THINKING: Json = {"type": "thinking", "thinking": "I need the weather.", "signature": "EqQBCgIYAhIM"}


def tool(name: str = "get_weather", **fields: Any) -> Json:
    return {
        "name": name,
        "description": "Get the current weather in one city.",
        "input_schema": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
        **fields,
    }


def request(*messages: Json, **fields: Any) -> Json:
    """A request that opens with a question and goes on with these messages."""
    return {
        "model": "claude-opus-5-6",
        "max_tokens": 1024,
        "tools": [tool()],
        "messages": [QUESTION, *messages],
        **fields,
    }


def text(value: str, **fields: Any) -> Json:
    return {"type": "text", "text": value, **fields}


def call(call_id: str = "toolu_1", city: str = "Lisbon", **fields: Any) -> Json:
    return {"type": "tool_use", "id": call_id, "name": "get_weather", "input": {"city": city}, **fields}


def result(call_id: str = "toolu_1", content: Any = "18 °C, clear", **fields: Any) -> Json:
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}


def _message(role: str, blocks: tuple[Json | str, ...]) -> Json:
    return {"role": role, "content": [text(block) if isinstance(block, str) else block for block in blocks]}


def user(*blocks: Json | str) -> Json:
    return _message("user", blocks)


def assistant(*blocks: Json | str) -> Json:
    return _message("assistant", blocks)


def system(*blocks: Json | str) -> Json:
    return _message("system", blocks)
