"""One request and its reply, as phases: identify, read, review, admit, forward, gate, record."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator
from time import monotonic

import aiohttp
from starlette.types import Receive, Scope, Send

from toolmend.engine.body import BodyKind, review_body, unreadable
from toolmend.engine.findings import Finding, refusal_for
from toolmend.engine.gate.whole import UncheckableReply
from toolmend.engine.review import RequestReview
from toolmend.exchange.access import add_needed_betas, check_access
from toolmend.exchange.delivery import Delivery
from toolmend.exchange.headers import RawHeaders, for_upstream
from toolmend.exchange.identity import identify
from toolmend.exchange.relay import Relay, UpstreamCut
from toolmend.exchange.routes import read_route
from toolmend.server.client import Client, ClientLeft
from toolmend.server.intake import MAX_BATCH, MAX_BODY, Intake
from toolmend.server.services import Services
from toolmend.server.upstream import SentOnce
from toolmend.server.watch import Interrupted, Watch
from toolmend.telemetry.describe import add_findings, describe_caller, describe_request, withdraw_fixes
from toolmend.telemetry.log import crash_site
from toolmend.telemetry.record import Outcome, Record
from toolmend.wire.errors import Refusal, Unreadable
from toolmend.wire.sse import write_frame

_LAST_WORD_SECONDS = 1
_CLIENT_LEFT = 499


def _raw_path(scope: Scope) -> str:
    path: str = (scope.get("raw_path") or scope["path"].encode()).decode("latin-1")
    return path.removeprefix(scope.get("root_path", ""))


class Exchange:
    def __init__(self, services: Services, scope: Scope, receive: Receive, send: Send) -> None:
        self._services = services
        self._scope = scope
        self._began = self._had_request = monotonic()
        self._route = route = read_route(scope["method"], _raw_path(scope))
        self._headers = for_upstream(scope["headers"])
        self._policy = services.policy
        self._client = Client(receive, send, self._own_headers)
        self._response: aiohttp.ClientResponse | None = None
        self._delivery: Delivery | None = None
        self._forwarding = self._recorded = False
        self.watch = Watch(self._client)
        request_id = f"tm_{time.time_ns() // 1_000_000:011x}{os.urandom(7).hex()}"
        self.record = Record(
            request_id, time.time(), scope["method"], route.path[:256], route.kind, route.app
        )

    async def run(self) -> None:
        try:
            async with self.watch:
                self._identify()
                body = await self._request_body()
                await self._admit()
                await self._forward(body)
                await self._gate()
        except ClientLeft:
            self.record.outcome = "client_left"
        except Interrupted as interrupted:
            await self._fail(interrupted.outcome, self._why_interrupted(interrupted.outcome))
        except (UpstreamCut, UncheckableReply) as cut:
            await self._fail("upstream_cut", cut)
        except Refusal as refusal:
            unreachable: Outcome = "upstream_timeout" if refusal.status == 504 else "upstream_unreachable"
            await self._fail(unreachable if self._forwarding else "refused", refusal)
        except asyncio.CancelledError:
            self.record.outcome = "shutdown"
            raise
        except Exception as error:
            self.record.crashes.append(crash_site(error))
            await self._fail("internal_error", Refusal(500, "The proxy failed. Its log has the place."))
        finally:
            self._record()

    def _identify(self) -> None:
        self.record.policy = self._policy.digest
        describe_caller(self.record, self._headers)
        if any(self._services.via in hops for hops in self._headers.getall("via", ())):
            raise Refusal(502, "This proxy's upstream leads back to itself. Point --upstream at the API.")
        self._headers.add("via", self._services.via)
        caller = identify(self._headers, self._policy, self._services.upstream_key)
        self.record.team, self._policy = caller.team, self._policy.for_team(caller.team)
        self._delivery = Delivery(self._route, self._policy, self.record)
        self._enforce(403, list(check_access(self._route, self._headers, caller, self._policy)))

    def _enforce(self, status: int, findings: list[Finding], retry_after: int | None = None) -> None:
        if findings:
            add_findings(self.record, findings)
            if rejected := [each for each in findings if each.action == "reject"]:
                withdraw_fixes(self.record)
                raise refusal_for(status, rejected, retry_after)

    async def _request_body(self) -> SentOnce | AsyncIterator[bytes] | None:
        kind = self._route.kind
        if kind == "messages" or kind == "count_tokens" or kind == "batch":
            limit = MAX_BATCH if kind == "batch" else MAX_BODY
            intake = Intake(self._client, self._headers, self._services.in_flight, limit)
            body = await self._review(await self._read(intake), intake, kind)
            self._headers["content-length"] = str(len(body))
            return SentOnce(body, lambda: self._services.in_flight.release(self._client))
        chunked = any(name == b"transfer-encoding" for name, _ in self._scope["headers"])
        if chunked or self._headers.get("content-length", "0") != "0":
            return self._upload()
        self.watch.for_departure()
        return None

    async def _read(self, intake: Intake) -> bytes:
        body = await intake.read(self._services.settings.body_timeout)
        self.record.request_bytes = len(body)
        self._had_request = monotonic()
        self.watch.for_departure()
        return body

    async def _upload(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._client.chunks():
                self.record.request_bytes += len(chunk)
                yield chunk
        except ClientLeft:
            self.watch.interrupt("client_left")
            raise
        self.watch.for_departure()

    async def _review(self, sent: bytes, intake: Intake, kind: BodyKind) -> bytes:
        try:
            body = await intake.decode(sent)
            review = await self._services.reviewer.run(
                len(body), lambda: review_body(body, self._policy, kind, self._note_request)
            )
        except Unreadable as error:
            self._enforce(400, unreadable(error, self._policy))
            return sent  # for the API to judge
        add_findings(self.record, review.findings)
        self.record.crashes += review._crashes
        if review.refusal:
            raise review.refusal
        add_needed_betas(self._headers, review.findings)
        if not review.changed:
            return sent
        for stale in ("content-encoding", "content-md5", "digest", "content-digest"):
            self._headers.popall(stale, None)
        self._headers["content-type"] = "application/json"
        return review.body

    def _note_request(self, reviewed: RequestReview) -> None:
        if self._recorded:
            raise ClientLeft  # a thread cannot be cancelled, but this ends a batch's review
        describe_request(self.record, reviewed, self._policy)
        assert self._delivery is not None
        self._delivery.note_request(reviewed)

    async def _admit(self) -> None:
        self._services.recording.admit()
        if self._policy.limited:
            spends_tokens = self._route.kind in ("messages", "batch")
            if exceeded := await self._services.limiter.admit(self._policy, spends_tokens=spends_tokens):
                self._enforce(429, [exceeded.finding(self._policy)], exceeded.retry_after)

    async def _forward(self, body: SentOnce | AsyncIterator[bytes] | None) -> None:
        settings, route = self._services.settings, self._route
        query = self._scope["query_string"].decode("latin-1")
        self._client.last_activity = now = monotonic()
        self.record.added_ms = round((now - self._had_request) * 1000, 3)
        # A reply that is not streamed is silent until the model has finished.
        slow = route.kind == "messages" and not self.record.stream
        self.watch.for_silence(settings.reply_timeout if slow else settings.idle_timeout)
        if self._delivery and self._delivery.reads_results and self._policy.restricts:
            self._headers.popall("range", None)  # part of a line cannot be judged
        self._forwarding = True
        self._response = await self._services.upstream.send(
            self._scope["method"],
            f"{route.target}?{query}" if query else route.target,
            self._headers,
            body,
            decode=route.kind != "other",
        )
        self.record.upstream_request_id = self._response.headers.get("request-id")

    async def _gate(self) -> None:
        response, delivery = self._response, self._delivery
        assert response is not None and delivery is not None
        keep_body = self._route.kind == "messages" and self._policy.audit_content == "bodies"
        relay = Relay(response, self._client, keep_body=keep_body)
        if response.status >= 400:
            self.record.outcome = "upstream_error"
        await delivery.run(relay, head=self._scope["method"] == "HEAD")
        if relay.is_stream and relay.reply.error:
            self.record.outcome = "upstream_error"

    def _own_headers(self) -> RawHeaders:
        headers = [(b"toolmend-request-id", self.record.request_id.encode())]
        if self.record.findings:
            named = dict.fromkeys(f"{each.rule}={each.action}" for each in self.record.findings)
            headers.append((b"toolmend-findings", ", ".join(named).encode()))
        if self._services.draining:
            headers.append((b"connection", b"close"))
        return headers

    def _why_interrupted(self, outcome: Outcome) -> Refusal | None:
        if outcome == "upstream_timeout":
            return Refusal(504, "The upstream was silent for longer than the proxy's timeout.")
        return Refusal(529, "The proxy is shutting down.", retry_after=1) if outcome == "shutdown" else None

    async def _fail(self, outcome: Outcome, refusal: Refusal | None) -> None:
        """Say why, where the reply's state allows. Otherwise leave it unfinished, which aborts it."""
        self._close_upstream()
        if self._client.finished:
            return
        self.record.outcome = outcome
        if refusal is None:
            return
        self.record.error_type = refusal.type
        with contextlib.suppress(TimeoutError, OSError):
            async with asyncio.timeout(_LAST_WORD_SECONDS):
                if not self._client.status:
                    await self._client.refuse(refusal, self.record.request_id)
                elif self._delivery and self._delivery.relay and self._delivery.relay.can_take_error_event:
                    await self._client.finish(write_frame("error", refusal.envelope(self.record.request_id)))

    def _close_upstream(self) -> None:
        # A reply that was read to its end has given its connection back to the pool already.
        if self._response:
            self._response.close()

    def _record(self) -> None:
        self._recorded = True
        self._close_upstream()
        record, client = self.record, self._client
        self._services.in_flight.release(client)
        record.status = client.status or _CLIENT_LEFT
        record.duration_ms = round((monotonic() - self._began) * 1000, 3)
        if client.started_at:
            record.first_byte_ms = round((client.started_at - self._began) * 1000, 3)
        if delivery := self._delivery:
            if self._forwarding and self._policy.limits.tokens_per_day is not None:
                batch = self._route.path.split("/")[4] if self._route.kind == "batch_results" else None
                self._services.limiter.charge(self._policy, delivery.tokens(), batch)
            delivery.describe()
        self._services.recording.write(record)
        del self._client, self.watch, self._delivery  # they refer back to this exchange
