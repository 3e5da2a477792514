"""Which blocks may stand where, and what they must hold."""

from __future__ import annotations

from collections.abc import Iterator

from toolmend.testing.checks.parameters import NEW_VERSION
from toolmend.testing.request import Block, Request, Turn

_THINKING = ("thinking", "redacted_thinking")
_EMPTY = "text content blocks must be non-empty"
_BLANK = "text content blocks must contain non-whitespace text"


def problems(request: Request) -> Iterator[str]:
    for index, message in enumerate(request.body["messages"]):
        if message["role"] == "user" and not message["content"]:
            yield f"messages.{index}: user messages must have non-empty content"
    for block in (*request.system, *request.blocks()):
        if block.type == "text" and not block.data["text"]:
            if block.data.get("cache_control"):
                yield f"{block.path}.text: cache_control cannot be set for empty text blocks"
            yield f"{block.path.partition('.')[0]}: {_EMPTY}"
        if block.type == "tool_result":
            yield from _result(block)
    for turn in request.turns:
        is_new = request.version >= NEW_VERSION
        yield from _assistant(turn, is_new) if turn.role == "assistant" else _user(turn, is_new)
    documents = [block.data for block in request.blocks() if block.type == "document"]
    if len({bool((document.get("citations") or {}).get("enabled")) for document in documents}) > 1:
        yield "Citations must be either enabled or disabled on all `document` blocks."
    yield from _compaction(request)


def _is_blank(block: Block) -> bool:
    return block.type == "text" and block.data["text"].isspace()


def _user(turn: Turn, is_new_version: bool) -> Iterator[str]:
    for block in turn.blocks:
        if _is_blank(block):
            yield f"messages: {_BLANK}"
        if block.type == "tool_use":
            yield f"{block.path}: `tool_use` blocks can only be in `assistant` messages"
        if block.type in _THINKING:
            yield f"{block.path}: thinking blocks may only be in `assistant` messages"
        if is_new_version and block.type == "text" and block.data.get("citations"):
            yield f"{block.path}.text.citations: not permitted on user text"


def _assistant(turn: Turn, is_new_version: bool) -> Iterator[str]:
    if turn.of_type("tool_result"):
        yield f"messages.{turn.index}: `tool_result` blocks can only be in `user` messages"
    for block in turn.of_type("image", "document") if is_new_version else turn.of_type("image"):
        yield f"{block.path}: '{block.type}' blocks are not permitted within assistant turns."
    # The model itself writes blank text beside other blocks, and the API takes it back.
    if turn.blocks and all(map(_is_blank, turn.blocks)):
        yield f"messages: {_BLANK}"
    if turn.blocks and turn.blocks[-1].type == "thinking":
        yield f"messages.{turn.index}: The final block in an assistant message cannot be `thinking`."


def _result(block: Block) -> Iterator[str]:
    path, data = f"{block.path}.tool_result", block.data
    types = {inner.type for inner in block.inner}
    if data.get("status") and data.get("is_error") is not None:
        yield f"{path}: `status` and `is_error` cannot be set together"
    if data.get("is_error") and not types:
        yield f"{path}: content cannot be empty if `is_error` is true"
    if data.get("is_error") and types != {"text"}:
        yield f"{path}: all content must be type `text` if `is_error` is true"
    if "tool_reference" in types and len(types) > 1:
        yield f"{path}: Tool definitions/code execution functions cannot be mixed with other content"
    if "search_result" in types and len(types) > 1:
        yield (
            f"{path}: if any blocks in a tool result are of type `search_result`, "
            "all blocks must be of that type"
        )


def _compaction(request: Request) -> Iterator[str]:
    """A signed block comes from compaction on demand. One without a signature may stand anywhere."""
    for position, block in enumerate(request.blocks()):
        if position and block.type == "compaction" and block.data.get("signature"):
            yield f"{block.path}: a signed `compaction` block must open the conversation"
