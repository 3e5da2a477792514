"""Refusals by the API that no rule can foresee from the request alone, most specific first."""

from __future__ import annotations

from toolmend.rules.base import ErrorKind

ERROR_KINDS = (
    ErrorKind(
        name="thinking-prefix-changed",
        summary="The history changed ahead of a thinking block.",
        why="Current models bind each thinking block to all that precedes it: `system`, `tools` and every "
        "earlier message. Trimming a history is the usual cause.",
        cure="Only append to the history, or set `thinking_mismatch: drop_block` in the policy.",
        api_errors=("bound to a different conversation",),
    ),
    ErrorKind(
        name="thinking-modified",
        summary="Thinking blocks were repeated, reordered or mixed.",
        why="The API wants each assistant message to hold the thinking of one reply, as it was given.",
        cure="Store each reply's `content` whole, as one message.",
        api_errors=("blocks in the latest assistant message cannot be modified",),
    ),
    ErrorKind(
        name="thinking-signature",
        summary="A thinking block's signature is damaged or foreign.",
        why="The signature was cut or edited, or the block came from another provider or account.",
        cure="Resend thinking exactly as it came, or set `thinking_mismatch: drop_block` in the policy.",
        api_errors=("Invalid `signature` in `thinking`", "Invalid `data` in `redacted_thinking`"),
    ),
    ErrorKind(
        name="thinking-missing",
        summary="An assistant turn with calls does not open with its thinking.",
        why="Some models want the thinking that led to a call sent back with it.",
        cure="Keep `thinking` and `redacted_thinking` blocks when you store a reply.",
        api_errors=("Expected `thinking` or `redacted_thinking`",),
    ),
    ErrorKind(
        name="forced-tool-choice",
        summary="The request forces a tool where that is not allowed.",
        why="`tool_choice` of type `any` or `tool` is refused beside manual thinking, and by some models "
        "altogether.",
        cure="Use `auto`, and ask for the tool in the prompt. For a fixed shape of reply, use "
        "`output_config.format`.",
        api_errors=("when tool_choice forces tool use", 'type "tool" and "any" are not supported'),
    ),
    ErrorKind(
        name="prefill",
        summary="The history ends on an assistant message that the model cannot continue.",
        why="Models from 4.6 on take no prefill, and older ones take none that ends in white space.",
        cure="End the history with a user message.",
        api_errors=("does not support assistant message prefill", "cannot end with trailing whitespace"),
    ),
    ErrorKind(
        name="missing-container",
        summary="A request that resumes running code has no `container`.",
        why="The code that made the calls waits in that container.",
        cure="Send back the `container.id` of the reply that made the calls.",
        api_errors=("container_id is required",),
    ),
    ErrorKind(
        name="encrypted-content",
        summary="A search result's `encrypted_content` is damaged.",
        why="The API verifies it, so it cannot be cut, edited or made up.",
        cure="Send server results back exactly as they came.",
        api_errors=("Invalid `encrypted_content`",),
    ),
    ErrorKind(
        name="async-result",
        summary="A running or late result is not allowed here.",
        why="Such results need the wait tool in `tools`, and a direct call to a custom tool.",
        cure='Add `{"type": "wait_20261101", "name": "wait"}` to `tools`, and keep the called tool there.',
        api_errors=("needs an entry for the wait tool", "or follow an earlier result of the same call"),
    ),
    ErrorKind(
        name="prompt-too-long",
        summary="The request is longer than the model's context.",
        why="Results pile up in the history, and one large one can fill it alone.",
        cure="Cap the size of results, or use the API's compaction or context editing.",
        api_errors=("prompt is too long",),
    ),
    ErrorKind(
        name="unknown-beta",
        summary="The API does not know a beta that the request asks for.",
        why="The beta is misspelt, has ended, or is not offered on this platform.",
        cure="Take it out of `anthropic-beta`.",
        api_errors=("for the `anthropic-beta` header",),
    ),
    ErrorKind(
        name="unknown",
        summary="The API refused a request in words that toolmend does not know.",
        why="The fault is new, or the API's wording has changed.",
        cure="Read the error that the application got: it is the API's own, unchanged.",
    ),
)
