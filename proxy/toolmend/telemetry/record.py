"""The one record that an exchange leaves. It holds no key, prompt, argument or tool output."""

from __future__ import annotations

from typing import Any, Literal, Protocol, TypeAlias

import msgspec

from toolmend.engine.findings import Finding

Outcome: TypeAlias = Literal[
    "ok",
    "refused",  # by toolmend
    "upstream_error",  # an error status, or an `error` event
    "upstream_unreachable",
    "upstream_timeout",
    "upstream_cut",
    "client_left",
    "shutdown",
    "internal_error",
]


class ToolCall(msgspec.Struct, omit_defaults=True):
    id: str
    name: str
    toolset: str | None = None
    server: bool = False  # the API ran it
    denied: bool = False
    invalid: bool = False  # it did not fit its tool's schema, or named no tool


class ToolResult(msgspec.Struct, omit_defaults=True):
    id: str
    name: str | None  # None in a thread, where the call is not in the request
    is_error: bool
    bytes: int
    toolset: str | None = None


class Record(msgspec.Struct):
    request_id: str
    started: float  # Unix time
    method: str
    path: str
    route: str  # a `Route.kind`
    app: str | None = None
    team: str | None = None
    policy: str = ""  # its digest
    model: str | None = None
    stream: bool = False
    status: int = 0  # as sent to the client; 499 if it left first
    outcome: Outcome = "ok"
    stop_reason: str | None = None
    usage: dict[str, Any] = {}
    duration_ms: float = 0.0
    first_byte_ms: float | None = None
    added_ms: float = 0.0  # from having the whole request to sending it on
    request_bytes: int = 0
    findings: list[Finding] = []
    findings_omitted: int = 0
    tool_calls: list[ToolCall] = []
    tool_results: list[ToolResult] = []
    error_type: str | None = None
    error_kind: str | None = None  # which known 400 the API gave
    upstream_request_id: str | None = None
    message_id: str | None = None
    conversation: str | None = None
    turn: int = 0  # the assistant turns in the request
    traceparent: str | None = None
    crashes: list[str] = []


class Sink(Protocol):
    """Takes records on the event loop, and so must never block."""

    def write(self, record: Record) -> None: ...

    def close(self) -> None:
        """Flush. Called off the event loop."""
