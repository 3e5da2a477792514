"""From a request to its reply, whole or as events."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping

from toolmend.testing import signatures, threads
from toolmend.testing.errors import ApiError, new_id
from toolmend.testing.model import Model
from toolmend.testing.prompt import Cache, count_tokens, prefixes
from toolmend.testing.request import Json, Request
from toolmend.testing.validation import refusal

_JSON_PIECE = 12


def _accepted(body: Json, headers: Mapping[str, str], *, counting: bool = False) -> Request:
    if "anthropic-version" not in headers:
        raise ApiError(400, "anthropic-version: header is required")
    if "thread" in body and threads.BETA not in headers.get("anthropic-beta", ""):
        raise ApiError(400, "thread: Extra inputs are not permitted")
    if problem := refusal(body, counting=counting, version=headers["anthropic-version"]):
        raise ApiError(400, problem)
    return Request(body)


class Messages:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.foreign_signatures: set[str] = set()
        self._cache = Cache()
        self._threads = threads.Threads()

    def count(self, body: Json, headers: Mapping[str, str]) -> Json:
        prompt = prefixes(_accepted(body, headers, counting=True))
        return {"input_tokens": prompt[-1].tokens if prompt else 0}

    def create(self, body: Json, headers: Mapping[str, str]) -> Json:
        request = _accepted(body, headers)
        if request.continues_thread:
            request = _accepted(self._threads.whole(body), headers)
        betas = headers.get("anthropic-beta", "")
        prompt, dropped = signatures.verified(request, betas, self.foreign_signatures)
        if prompt and prompt[-1].tokens > request.context:
            raise ApiError(400, f"prompt is too long: {prompt[-1].tokens} tokens > {request.context} maximum")
        content = self._model.answer(request)
        if prompt and (body.get("thinking") or {}).get("type") in ("enabled", "adaptive"):
            signature = signatures.signature(prompt[-1])
            content.insert(0, {"type": "thinking", "thinking": "", "signature": signature})
        usage = {**self._cache.usage(request, prompt), "output_tokens": count_tokens(content)}
        reply = {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "tool_use" if content[-1]["type"] == "tool_use" else "end_turn",
            "stop_sequence": None,
            "usage": {**usage, "service_tier": "standard"},
        }
        if signatures.BETA in betas:
            reply["input_transformations"] = dropped
        self._threads.store(body, request.body, reply)
        return reply


def events(reply: Json) -> Iterator[Json]:
    usage = reply["usage"] | {"output_tokens": 1}
    opening: Json = reply | {"content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": opening}
    yield {"type": "ping"}
    for index, block in enumerate(reply["content"]):
        empty, deltas = _in_pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": reply["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": reply["usage"]["output_tokens"]},
    }
    yield {"type": "message_stop"}


def _in_pieces(block: Json) -> tuple[Json, list[Json]]:
    if block["type"] == "thinking":
        return {"signature": ""}, [{"type": "signature_delta", "signature": block["signature"]}]
    if block["type"] == "text":
        words = re.findall(r"\s*\S+|\s+", block["text"])
        return {"text": ""}, [{"type": "text_delta", "text": word} for word in words]
    text = json.dumps(block["input"])
    pieces = (text[start : start + _JSON_PIECE] for start in range(0, len(text), _JSON_PIECE))
    return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
