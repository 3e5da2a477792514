"""`thinking_mismatch: drop_block`: the API drops thinking that an edit has unbound, instead of refusing."""

from __future__ import annotations

from toolmend.engine.findings import Finding, Review
from toolmend.policy.snapshot import Policy
from toolmend.wire.models import binds_thinking
from toolmend.wire.request import Request
from toolmend.wire.splice import Edit, Path

RULE = "drop-block"
BETA = "thinking-binding-controls-2026-08-01"

_SETTING = b'{"prefix_mismatch_behavior":"drop_block"}'


def drop_unbound_thinking(request: Request, policy: Policy) -> Review:
    """Made on every turn alike, since a change of thinking settings costs the cache."""
    if not (request.envelope.has_newest_features or BETA in (*request.envelope.betas, *request.body_betas)):
        return Review.of(request, [])
    thinking = request.fields.thinking
    edits: dict[Path, Edit]
    if thinking is None and binds_thinking(request.model):
        edits = {("thinking",): b'{"type":"adaptive","block_binding":%s}' % _SETTING}
    elif isinstance(thinking, dict) and thinking.get("type") in ("enabled", "adaptive"):
        binding = thinking.get("block_binding")
        if not isinstance(binding, dict):
            edits = {("thinking", "block_binding"): _SETTING}
        elif binding.get("prefix_mismatch_behavior") is None:
            edits = {("thinking", "block_binding", "prefix_mismatch_behavior"): b'"drop_block"'}
        else:
            return Review.of(request, [])  # the application has chosen
    else:
        return Review.of(request, [])
    problem = "The policy lets the API drop thinking that no longer matches the history before it."
    return Review.of(request, [Finding(RULE, "fix", ("thinking",), problem)], request.node.patch(edits))
