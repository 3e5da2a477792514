"""`toolmend.middleware()`"""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import anthropic
import anyio.to_thread
import httpx2
from anthropic import APIRequest, APIResponse, AsyncAPIResponse, AsyncCallNext, CallNext

from toolmend.engine.memory.recall import Memory
from toolmend.policy.loading import load_policy
from toolmend.policy.snapshot import Policy
from toolmend.sdk.passage import Passage
from toolmend.sdk.streams import AsyncBody, SyncBody
from toolmend.telemetry.notes import take_notes
from toolmend.wire.errors import Refusal


def _needs_the_proxy(policy: Policy) -> list[str]:
    """A process can be asked to keep these, but only a proxy can make it."""
    parts = {
        "teams": policy.file.teams,
        "unknown_keys": policy.file.unknown_keys != "pass",
        "identity.oidc": policy.file.identity.oidc,
        "limits": policy.limited,
        "audit": policy.audit_content != "none",
    }
    return [key for key, is_set in parts.items() if is_set]


def _without_client(raw: httpx2.Response, request: APIRequest) -> dict[str, Any]:
    """The arguments of a response that no client fetched. The SDK raises for it, and so never parses it."""
    return {
        "raw": raw,
        "cast_to": request.cast_to,
        "client": cast(Any, None),
        "stream": request.stream,
        "stream_cls": request.stream_cls,
        "options": request.options,
        "retries_taken": request.retries_taken,
    }


@contextmanager
def _recording_failure(passage: Passage) -> Iterator[None]:
    try:
        yield
    except anthropic.APITimeoutError:
        passage.end("upstream_timeout")
        raise
    except Exception:
        passage.end("upstream_unreachable")
        raise
    except BaseException:
        passage.end("client_left")
        raise


class _Middleware(anthropic.Middleware):
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._memory = Memory(take_notes)

    def handle(self, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        passage = Passage(request, self._policy, self._memory)
        try:
            request = passage.review()
        except Refusal as refusal:
            return APIResponse(**_without_client(passage.refused(refusal), request))
        with _recording_failure(passage):
            response = call_next(request)
            while passage.may_rescue(response.http_response):
                response.http_response.read()
                if (mended := passage.rescue(request, response.http_response)) is None:
                    break
                request, response = mended, call_next(mended)
            raw = response.http_response
            delivery = passage.begin(raw)
            if delivery.whole or raw.is_closed:
                raw.read()
                response.http_response = passage.whole(raw, delivery)
            else:
                response.http_response = passage.with_body(raw, stream=SyncBody(raw, delivery, passage))
        return response

    async def handle_async(self, request: APIRequest, call_next: AsyncCallNext) -> AsyncAPIResponse[Any]:
        passage = Passage(request, self._policy, self._memory)
        try:
            request = await anyio.to_thread.run_sync(passage.review)
        except Refusal as refusal:
            return AsyncAPIResponse(**_without_client(passage.refused(refusal), request))
        with _recording_failure(passage):
            response = await call_next(request)
            while passage.may_rescue(response.http_response):
                await response.http_response.aread()
                mended = await anyio.to_thread.run_sync(passage.rescue, request, response.http_response)
                if mended is None:
                    break
                request, response = mended, await call_next(mended)
            raw = response.http_response
            delivery = passage.begin(raw)
            if delivery.whole or raw.is_closed:
                await raw.aread()
                response.http_response = passage.whole(raw, delivery)
            else:
                response.http_response = passage.with_body(raw, stream=AsyncBody(raw, delivery, passage))
        return response


def middleware(policy: Policy | str | os.PathLike[str] | None = None) -> anthropic.Middleware:
    """The proxy's repairs, policy and gate, for the `middleware=[…]` of any of the SDK's clients.

    A policy's path is read once. It warns if the policy has parts that only the proxy can keep.
    """
    loaded = Policy() if policy is None else policy if isinstance(policy, Policy) else load_policy(policy)
    if parts := _needs_the_proxy(loaded):
        warnings.warn(
            f"toolmend's middleware ignores what needs the proxy: {', '.join(parts)}.", stacklevel=2
        )
    return _Middleware(loaded if loaded.team else loaded.for_team(None))
