"""`thinking_mismatch: drop_block`: the API drops thinking that an edit has unbound, instead of refusing."""

from __future__ import annotations

from toolmend.engine.findings import Finding, Review
from toolmend.policy.snapshot import Policy
from toolmend.wire.models import binds_thinking
from toolmend.wire.request import Request
from toolmend.wire.splice import Edit, Path
from toolmend.wire.tool_changes import objects

RULE = "drop-block"
BETA = "thinking-binding-controls-2026-08-01"

_SETTING = b'{"prefix_mismatch_behavior":"drop_block"}'


def drop_unbound_thinking(request: Request, policy: Policy) -> Review:
    """Made on every turn alike, since a change of thinking settings costs the cache."""
    envelope = request.envelope
    asked_for = request.body_betas if envelope.is_invoke_model else [*envelope.betas, *request.body_betas]
    if not (envelope.has_newest_features or BETA in asked_for):
        return Review.of(request, [])
    thinking = request.fields.thinking
    own = _edits(thinking, request.model, ("thinking",))
    edits = dict(own)
    for index, fallback in objects(request.fields.fallbacks):
        # One that does not mention thinking takes the request's.
        if "thinking" in fallback or (thinking is None and not own):
            model = policy.model_named(str(fallback.get("model")))
            edits |= _edits(fallback.get("thinking"), model, ("fallbacks", index, "thinking"))
    if not edits:
        return Review.of(request, [])
    problem = "The policy lets the API drop thinking that no longer matches the history before it."
    place = ("thinking",) if own else ("fallbacks",)
    return Review.of(request, [Finding(RULE, "fix", place, problem)], request.node.patch(edits))


def _edits(thinking: object, model: str, path: Path) -> dict[Path, Edit]:
    if thinking is None and binds_thinking(model):
        return {path: b'{"type":"adaptive","block_binding":%s}' % _SETTING}
    if not (isinstance(thinking, dict) and thinking.get("type") in ("enabled", "adaptive")):
        return {}
    binding = thinking.get("block_binding")
    if not isinstance(binding, dict):
        return {(*path, "block_binding"): _SETTING}
    if binding.get("prefix_mismatch_behavior") is None:
        return {(*path, "block_binding", "prefix_mismatch_behavior"): b'"drop_block"'}
    return {}  # the application has chosen
