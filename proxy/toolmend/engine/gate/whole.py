"""The gate on a reply that is whole: a plain message, or one line of a batch's results."""

from __future__ import annotations

from typing import Any

import msgspec

from toolmend.engine.gate.calls import CallJudge
from toolmend.engine.policy_wording import call_blocked
from toolmend.wire.errors import Refusal
from toolmend.wire.reply import CALLS, Call, ReplyMessage, decode_message
from toolmend.wire.request import replace_lone_surrogates
from toolmend.wire.splice import Edit, Node, Path, encode


class UncheckableReply(Refusal):
    def __init__(self) -> None:
        super().__init__(502, "The upstream's reply cannot be read, so the policy cannot check its calls.")


class _Result(msgspec.Struct):
    message: ReplyMessage | None = None


class _Line(msgspec.Struct):
    result: _Result


_LINE = msgspec.json.Decoder(_Line)


def blocked_text(call: Call, reason: str) -> str:
    return call_blocked(f"{call.toolset}.{call.name}" if call.toolset else call.name, reason)


def patched(document: bytes, edits: dict[Path, Edit]) -> bytes:
    """Raises `UncheckableReply` if it has invalid UTF-8 where we had not needed to look."""
    try:
        return Node(replace_lone_surrogates(document)[0]).patch(edits)
    except ValueError:
        raise UncheckableReply from None


def gate_content(message: ReplyMessage, judge: CallJudge) -> dict[Path, Edit]:
    edits: dict[Path, Edit] = {}
    for index, block in enumerate(message.content):
        if block.type == "fallback":
            judge.void()
        elif block.type in CALLS and (reason := judge.judge(call := block.as_call(index))):
            edits["content", index] = encode({"type": "text", "text": blocked_text(call, reason)})
    for index, block in enumerate(message.incomplete_content or ()):
        if judge.enforcing and judge.could_deny(block.as_call(index)):
            edits["incomplete_content", index] = None  # half a call cannot be judged
    if message.stop_reason == "tool_use" and judge.none_left:
        edits["stop_reason",] = b'"end_turn"'
    return edits


def gate_message(body: bytes, judge: CallJudge) -> bytes:
    """Raises `UncheckableReply`."""
    message = decode_message(body)
    if message is None:
        raise UncheckableReply
    edits = gate_content(message, judge)
    return patched(body, edits) if edits else body


def gate_result(line: bytes, judge: CallJudge) -> tuple[bytes, dict[str, Any]]:
    """The line as the client may have it, and its usage. Raises `UncheckableReply`."""
    if not line.strip():
        return line, {}
    readable = replace_lone_surrogates(line)[0]
    try:
        message = _LINE.decode(readable).result.message
    except (ValueError, RecursionError):
        if judge.enforcing:
            raise UncheckableReply from None
        message = None
    if message is None:
        return line, {}
    edits = {("result", "message", *path): edit for path, edit in gate_content(message, judge).items()}
    if edits:
        line = patched(readable.strip(), edits) + line[len(line.rstrip()) :]
    return line, message.usage or {}
