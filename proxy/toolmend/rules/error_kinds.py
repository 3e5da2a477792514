"""Refusals by the API that no rule can foresee from the request alone, most specific first."""

from __future__ import annotations

from toolmend.rules.base import ErrorKind

SPECIFIC_KINDS = (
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
        why="Results pile up in the history, and one large one can fill it alone. So can an image that was "
        "put in a result as text. The exchange's findings name the results with the most text.",
        cure="Cap the size of results, or use the API's compaction or context editing.",
        api_errors=("prompt is too long", "Input is too long", "exceed context limit"),
    ),
    ErrorKind(
        name="request-too-large",
        summary="The request has more bytes than the API takes.",
        why="Every turn resends each image and document of the history, and they add up long before the "
        "context is full. The exchange's findings name the largest results.",
        cure="Scale screenshots down in the tool that takes them, drop old ones from the history, or upload "
        "them once with the Files API.",
        api_errors=("Request exceeds the maximum", "too many total text bytes"),
    ),
    ErrorKind(
        name="too-much-media",
        summary="The request has more images and document pages than the model takes.",
        why="Each image and page of the history counts on every turn. Only the application knows which of "
        "them the model can do without.",
        cure="Drop old images from the history, or use a model with a longer context, which takes more.",
        api_errors=("Too much media", "too many images"),
    ),
    ErrorKind(
        name="grammar-too-large",
        summary="The strict schemas together are too complex for the API to compile.",
        why="All strict tools and `output_config.format` become one grammar, whose limit is not published.",
        cure="Keep `strict` for the tools that need it, and flatten their schemas.",
        api_errors=("compiled grammar is too large",),
    ),
    ErrorKind(
        name="too-many-strict-tools",
        summary="The request has more strict tools than the API takes.",
        why="The limit is for each request. It is easily met where a framework sets `strict` on every tool.",
        cure="Keep `strict` for the tools where a wrong argument does harm.",
        api_errors=("Too many strict tools",),
    ),
    ErrorKind(
        name="too-many-optional-parameters",
        summary="The strict schemas together have too many optional parameters.",
        why="The API counts them over all strict tools and `output_config.format`.",
        cure="List more parameters under `required`, or take `strict` off the tools with the most.",
        api_errors=("too many optional parameters",),
    ),
    ErrorKind(
        name="too-many-union-parameters",
        summary="The strict schemas together have too many parameters of several types.",
        why="The API counts each `anyOf` and each list of types, nullable ones included, over all strict "
        "tools and `output_config.format`.",
        cure="Give such parameters one type, or take `strict` off the tools with the most.",
        api_errors=("too many parameters with union types",),
    ),
    ErrorKind(
        name="system-role",
        summary="This upstream takes no message with the role `system`.",
        why="System messages inside the history are new, and some platforms and gateways do not know them.",
        cure="Put the text in the top-level `system`, or in a user message. If the policy moved an "
        "instruction there, give that instruction `to: user`.",
        api_errors=('Unexpected role "system"',),
    ),
    ErrorKind(
        name="unknown-beta",
        summary="The API does not know a beta that the request asks for.",
        why="The beta is misspelt, has ended, or is not offered on this platform.",
        cure="Take it out of `anthropic-beta`.",
        api_errors=("for the `anthropic-beta` header", "invalid beta flag"),
    ),
)

# The API says these of any field, so a rule that knows the field goes first.
GENERAL_KINDS = (
    ErrorKind(
        name="unknown-field",
        summary="The request has a field that the API does not know in that place.",
        why="The field is misspelt, belongs to another provider, needs a beta that the request does not ask "
        "for, or is not offered on this platform.",
        cure="Remove the field that the error names, or ask for its beta.",
        api_errors=("Extra inputs are not permitted",),
    ),
    ErrorKind(
        name="unknown-type",
        summary="A block or a tool has a `type` that the API does not know in that place.",
        why="The type belongs to another format, needs a beta, or is not offered on this platform.",
        cure="Use one of the types that the error lists.",
        api_errors=("does not match any of the expected tags",),
    ),
    ErrorKind(
        name="missing-field",
        summary="The request lacks a field that the API needs.",
        why="Some serialisers leave out a field whose value is empty or null.",
        cure="Send the field that the error names.",
        api_errors=("Field required",),
    ),
    ErrorKind(
        name="unknown",
        summary="The API refused a request in words that toolmend does not know.",
        why="The fault is new, or the API's wording has changed.",
        cure="Read the error that the application got: it is the API's own, unchanged.",
    ),
)

ERROR_KINDS = (*SPECIFIC_KINDS, *GENERAL_KINDS)
