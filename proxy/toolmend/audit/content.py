"""The content that a policy opts in to storing. All of it is redacted whole, never piece by piece."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Raw

from toolmend.policy.secret_kinds import placeholder
from toolmend.telemetry.record import Held
from toolmend.wire.blocks import NULL
from toolmend.wire.request import replace_lone_surrogates
from toolmend.wire.sse import Framer, read_frame

# For each kind of delta: its key, and the field of the block that it adds to.
_DELTAS = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "signature_delta": ("signature", "signature"),
    "compaction_delta": ("content", "content"),
    "input_json_delta": ("partial_json", "input"),
}
# The API needs an MCP server's token, and no pattern knows its shape, so it is found by its key.
_MCP_TOKEN = re.compile(rb'("authorization_token":")(?:[^"\\]++|\\.)*+')


class Content(msgspec.Struct, omit_defaults=True):
    requests: list[Raw] = []  # as the client sent them; several for a batch
    reply: Raw = NULL  # as the API gave it, and as one message even if it was streamed
    arguments: list[Raw] = []  # for each of `tool_calls`; null if the call was cut off


def _json(data: bytes) -> Raw:
    """On one line, with numbers as they were written. Null if it is not JSON."""
    try:
        compact = msgspec.json.format(replace_lone_surrogates(data)[0], indent=-1)
        compact.decode()
    except (ValueError, RecursionError):
        return NULL
    return Raw(compact)


def assemble(stream: bytes) -> bytes:
    """The message that a stream adds up to. A secret can be split between its deltas."""
    message: dict[str, Any] = {}
    blocks: list[dict[str, Any]] = []
    places: dict[int, int] = {}
    pieces: dict[tuple[int, str], list[str]] = defaultdict(list)
    for frame in Framer(len(stream)).feed(replace_lone_surrogates(stream)[0]):
        try:
            event = msgspec.json.decode(read_frame(frame)[1])
            match event["type"]:
                case "message_start":
                    blocks += event["message"].get("content") or ()
                    message |= event["message"]
                case "content_block_start":
                    places[event["index"]] = len(blocks)
                    blocks.append(dict(event["content_block"]))
                case "content_block_delta" if event["delta"]["type"] == "citations_delta":
                    block = blocks[places[event["index"]]]
                    block["citations"] = [*(block.get("citations") or ()), event["delta"]["citation"]]
                case "content_block_delta":
                    key, field = _DELTAS[event["delta"]["type"]]
                    pieces[places[event["index"]], field].append(str(event["delta"][key] or ""))
                case "message_delta":
                    message |= event["delta"]
                    counts = {key: value for key, value in event["usage"].items() if value is not None}
                    message["usage"] = message.get("usage", {}) | counts
                case "error":
                    message["error"] = event["error"]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue  # a comment, or an event that we do not know
    for (place, field), parts in pieces.items():
        if field != "input":
            blocks[place][field] = "".join([str(blocks[place].get(field) or ""), *parts])
        elif any(parts):
            blocks[place][field] = _json("".join(parts).encode())
    return msgspec.json.encode(message | {"content": blocks}) if message else b"null"


def stored_content(held: Held) -> str:
    def redacted(document: bytes) -> Raw:
        whole = _json(document)
        if whole == NULL:
            return NULL  # this very object, or it would not count as the default and be left out
        return Raw(_MCP_TOKEN.sub(rb"\1" + placeholder("mcp-token"), held.redact(bytes(whole))))

    reply = held.reply or b"null"
    is_stream = held.reply and not reply.lstrip().startswith(b"{")
    content = Content(
        [redacted(body) for body in held.requests],
        redacted(assemble(reply) if is_stream else reply),
        [redacted(each) for each in held.arguments],
    )
    return msgspec.json.encode(content).decode()


def read_content(text: str | None) -> Content:
    return msgspec.json.decode(text or "{}", type=Content)
