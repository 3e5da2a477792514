"""Which headers cross the proxy."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from multidict import CIMultiDict

from toolmend.telemetry.record import RecordedFinding
from toolmend.wire.platforms import Platform

RawHeaders: TypeAlias = list[tuple[bytes, bytes]]

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection "
    b"te trailer transfer-encoding upgrade".split()
)
_NOT_FORWARDED = _HOP_BY_HOP | {b"host", b"expect"}
_NOT_RETURNED = _HOP_BY_HOP | {b"toolmend-request-id"}
_NOT_RETURNED_WHEN_READ = _NOT_RETURNED | {b"content-length", b"content-encoding"}
_CLIENTS: dict[str, Platform] = {
    "AnthropicBedrock": "bedrock",
    "AnthropicVertex": "vertex",
    "AnthropicFoundry": "foundry",
    "AnthropicBedrockMantle": "mantle",
    "AnthropicAWS": "aws",
    "AnthropicGoogleCloud": "google_cloud",
}


def _without(headers: RawHeaders, dropped: frozenset[bytes]) -> RawHeaders:
    for name, value in headers:
        if name == b"connection" and value != b"keep-alive":
            dropped = dropped | {token.strip() for token in value.lower().split(b",")}
    return [header for header in headers if header[0] not in dropped]


def for_upstream(headers: RawHeaders) -> CIMultiDict[str]:
    kept = _without(headers, _NOT_FORWARDED)
    return CIMultiDict([(name.decode("latin-1"), value.decode(errors="replace")) for name, value in kept])


def for_client(headers: Iterable[tuple[bytes, bytes]], *, body_was_read: bool) -> RawHeaders:
    """A body that we read is decoded, and may change in length."""
    lowered = [(name.lower(), value) for name, value in headers]
    return _without(lowered, _NOT_RETURNED_WHEN_READ if body_was_read else _NOT_RETURNED)


def betas_in(headers: CIMultiDict[str]) -> tuple[str, ...]:
    values = headers.getall("anthropic-beta", ())
    return tuple(beta for value in values for beta in value.replace(",", " ").split())


def platform_of_client(headers: CIMultiDict[str]) -> Platform | None:
    """The SDK's clients name themselves, and only Foundry's send `api-key`."""
    agent = headers.get("user-agent", "").partition("/")[0].removeprefix("Async")
    return _CLIENTS.get(agent) or ("foundry" if "api-key" in headers else None)


def findings_header(findings: Iterable[RecordedFinding]) -> str:
    return ", ".join(dict.fromkeys(f"{each.rule}={each.action}" for each in findings))
