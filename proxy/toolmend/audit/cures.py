"""What each diagnosis means, and what to do about it."""

from __future__ import annotations

from typing import NamedTuple

from toolmend.audit.totals import REPEATED_INSTRUCTION
from toolmend.rules.catalog import RULES


class Advice(NamedTuple):
    title: str
    cure: str
    severity: int = 1  # 3 can end a conversation; 2 wastes calls or tokens; 1 is worth knowing


DIAGNOSES = {
    "thinking-altered": Advice(
        "Thinking blocks came back altered",
        "Put the reply's `content` into the history as it came: every block, in order, with its signature.",
        3,
    ),
    "thinking-dropped": Advice(
        "Thinking blocks were dropped from the history",
        "Keep `thinking` and `redacted_thinking` blocks, empty ones too. "
        "To clear old ones, use `context_management`.",
        3,
    ),
    "call-loop": Advice(
        "An agent repeats the same call",
        "Have the result say what to do next, set `is_error` on a failure, and cap the turns. "
        'For a slow job, answer with `status: "running"` so that the model need not poll.',
        2,
    ),
    "cache-tool-added": Advice(
        "Cache miss: a tool was added",
        "Declare every tool from the start, with `defer_loading: true` on those that are needed later.",
        2,
    ),
    "cache-tool-moved": Advice(
        "Cache miss: the tools changed order",
        "Sort `tools` once and keep that order. Give tools that come and go `defer_loading: true`.",
        2,
    ),
    "cache-tool-changed": Advice(
        "Cache miss: a tool was edited or removed",
        "Keep `tools` the same for a whole conversation. To switch them off, use `tool_choice: none`.",
        2,
    ),
    "cache-system-changed": Advice(
        "Cache miss: the system prompt changed",
        "Move what varies, such as the time, out of `system` and into the newest message.",
        2,
    ),
    "cache-message-changed": Advice(
        "Cache miss: an earlier message changed",
        "Only ever append to the history. To shorten it, use the API's compaction or context editing.",
        2,
    ),
    "cache-tool-choice-changed": Advice(
        "Cache miss: `tool_choice` changed",
        "Keep one `tool_choice` for the conversation, and steer a single turn with a message.",
        2,
    ),
    "cache-thinking-changed": Advice(
        "Cache miss: the thinking settings changed", "Keep one `thinking` value for the conversation.", 2
    ),
    "cache-effort-changed": Advice(
        "Cache miss: the effort changed",
        "Keep the top-level effort fixed. To change it midway, use a system message with `output_config`.",
        2,
    ),
    "cache-model-changed": Advice(
        "Cache miss: the model changed", "Each model has its own cache, so keep one for the conversation.", 2
    ),
    "cache-marker-missing": Advice(
        "Cache miss: the request had no cache marker", "Send `cache_control` on every turn.", 2
    ),
    "cache-expired": Advice(
        "Cache miss: the entry expired",
        'Where pauses pass five minutes, set `"ttl": "1h"` on the marker, or warm it with `max_tokens: 0`.',
        2,
    ),
    "cache-policy-changed": Advice(
        "Cache miss: toolmend's policy changed",
        "This costs each live conversation once. `toolmend policy diff` shows such changes beforehand.",
        2,
    ),
    "cache-unexplained": Advice(
        "Cache miss: cause not seen",
        "Check that a marker is within 20 blocks of the last one. "
        "The API names the cause if you send `diagnostics.previous_message_id`.",
    ),
    "parallel-disabled-late": Advice(
        "`disable_parallel_tool_use` came after the parallel calls",
        "It governs only the reply to the request that carries it. Set it from the first request.",
    ),
    "serial-after-split": Advice(
        "Calls run one at a time after split results",
        "Send a turn's results in one user message, or let toolmend join them: `results-split: fix`.",
    ),
    REPEATED_INSTRUCTION: Advice(
        "The same instruction keeps appearing in a tool's results",
        "If your application writes it, sign it with `toolmend.instruction()`, or list the sentence under "
        "`instructions` in the policy. If it does not, treat it as an injection and find its source.",
        2,
    ),
}

_ASK = "or ask for a change of policy."
POLICY_RULES = {
    "denied-model": Advice("The policy does not allow a model.", f"Use an allowed one, {_ASK}"),
    "denied-tool": Advice("A denied tool was offered or called.", f"Leave it out of `tools`, {_ASK}"),
    "denied-call": Advice(
        "A call met a `deny_calls` condition.", "Tell the model the limit in the tool's description."
    ),
    "denied-beta": Advice("The policy does not allow a beta.", f"Leave it out of `anthropic-beta`, {_ASK}"),
    "denied-mcp-host": Advice("The policy does not allow an MCP host.", f"Use an allowed server, {_ASK}"),
    "denied-route": Advice("The policy denies a route.", f"Stop calling it, {_ASK}"),
    "closed-route": Advice("A route is closed until the policy opens it.", "List it under `routes.open`."),
    "batch-needs-history": Advice(
        "A batch offered a tool whose calls are judged by earlier ones.",
        "Send such requests outside a batch.",
    ),
    "limit": Advice("A team went over a limit.", f"Wait for as long as `retry-after` says, {_ASK}"),
    "secret": Advice("A request held a secret.", "Rotate it, and keep it out of prompts and tool output."),
    "unreadable-body": Advice("The policy could not read a body.", "Send JSON, plain or gzipped."),
    "drop-block": Advice(
        "The API was told to drop thinking that no longer fits.",
        "Remove `thinking_mismatch` from the policy once the roll-out is over.",
    ),
}
# The rule's own cure is to declare the instruction, which this application has done.
_DECLARED = Advice("A declared instruction was moved out of a tool result.", "None is needed.")


def for_diagnosis(kind: str) -> Advice:
    return DIAGNOSES.get(kind) or Advice(kind, "")


def for_rule(name: str, action: str) -> Advice:
    if (name, action) == ("instruction-in-result", "fix"):
        return _DECLARED
    if rule := RULES.get(name):
        return Advice(rule.summary, rule.cure)
    return POLICY_RULES.get(name) or Advice(name, "Its exchanges say more.")
