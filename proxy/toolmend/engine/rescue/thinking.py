"""Thinking whose signature the API refuses, or that a rescue may have unbound."""

from __future__ import annotations

import re

from toolmend.engine.controls import binding
from toolmend.engine.repair import wording
from toolmend.engine.rescue.complaint import Complaint, Trouble, position_of
from toolmend.policy.snapshot import Policy
from toolmend.wire.blocks import Block
from toolmend.wire.request import Request
from toolmend.wire.splice import Edit, Path, encode

_BASE64 = re.compile(rb'"[A-Za-z0-9+/\\]*=*"')
_SHORTEST_REAL_SIGNATURE = 64


def let_the_api_drop(request: Request, policy: Policy) -> bytes | None:
    """The request with `drop_block` set. None if it is set, or if this request cannot have it."""
    # A thread's continuations would have to repeat the setting and its beta.
    if request.fields.thread is not None or not policy.betas.permits(binding.BETA):
        return None
    review = binding.drop_unbound_thinking(request, policy)
    return review.body if review.changed else None


def wants_the_error(request: Request) -> bool:
    match request.fields.thinking:
        case {"block_binding": {"prefix_mismatch_behavior": "error"}}:
            return True
    return False


def _make(block: Block) -> tuple[bool, bool]:
    """All that can be told of a signature from outside: other providers' and cut ones look different."""
    signature = block.signature or block.data
    return _BASE64.fullmatch(signature) is not None, len(signature) >= _SHORTEST_REAL_SIGNATURE


def refused(request: Request, complaint: Complaint) -> list[Block]:
    """The API names the first block that fails, so those before it are sound and any later one may fail."""
    later = [block for block in request.history.thinking if position_of(block.path) >= complaint.positions[0]]
    if complaint.trouble is Trouble.UNBOUND or not later:
        return later
    make = _make(later[0])
    return [block for block in later if _make(block) == make]


def without(request: Request, removed: list[Block]) -> bytes:
    edits: dict[Path, Edit] = {block.path: None for block in removed}
    for index in {block.message for block in removed}:
        message = request.fields.messages[index]
        if all(block.blank or block.path in edits for block in message.blocks):
            edits[(*message.path, "content")] = encode([{"type": "text", "text": wording.REPLY_ENDED}])
    return request.node.patch(edits)
