"""One request and its reply in the proxy, as phases: identify, admit, read, review, forward, gate, record.

A 400 that can be rescued leads from the gate back to forwarding.

Each phase returns what it found. Only this module writes that into the record.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from time import monotonic

import httpx

from toolmend.engine.controls.limits import limit_finding
from toolmend.engine.gate.gate import UncheckableReply
from toolmend.engine.memory.recall import Recall
from toolmend.exchange.access import check_access, for_claude_code
from toolmend.exchange.client import Client, ClientLeft, RequestHead
from toolmend.exchange.delivery import Delivery, ReplyHead, UpstreamCut, reads_results
from toolmend.exchange.events import delivery_for
from toolmend.exchange.forwarding import Destination
from toolmend.exchange.headers import RawHeaders, betas_in, findings_header, for_upstream, platform_of_client
from toolmend.exchange.identity import sender
from toolmend.exchange.intake import MAX_BATCH, MAX_BODY, Intake
from toolmend.exchange.kept import KeptBody
from toolmend.exchange.records import CLIENT_LEFT, enforce, new_record
from toolmend.exchange.relay import Relay, reply_headers
from toolmend.exchange.rescuing import RESCUED_STATUS
from toolmend.exchange.reviewing import Expected, not_read, review
from toolmend.exchange.routes import read_route
from toolmend.exchange.services import Services
from toolmend.exchange.watch import Interrupted, Watch
from toolmend.policy.allowances import Spend
from toolmend.telemetry.cost import abandoned_spend
from toolmend.telemetry.describe import describe_refusal
from toolmend.telemetry.log import crash_site
from toolmend.telemetry.metrics import OPEN_STREAMS
from toolmend.telemetry.record import Outcome
from toolmend.upstreams.bodies import SentOnce, Upload
from toolmend.wire.errors import Refusal, Unreadable
from toolmend.wire.platforms import Envelope

_LAST_WORD_SECONDS = 1
_ABANDONED = ("client_left", "upstream_timeout", "upstream_cut", "shutdown")


class Exchange:
    def __init__(self, services: Services, head: RequestHead, client: Client) -> None:
        self._services, self._head, self._client = services, head, client
        self._began = self._had_request = monotonic()
        self._route = route = read_route(head.method, head.path)
        self._headers = headers = for_upstream(head.headers)
        self._policy = services.policy
        known = None if route.on_cloud else services.forwarder.main.platform or platform_of_client(headers)
        platform = known or route.platform or "anthropic"
        self._envelope = Envelope(platform, route.model, route.stream, betas_in(headers))
        self._recall = Recall(services.memory, sender(headers))
        self._response: httpx.Response | None = None
        self._delivery: Delivery | None = None
        self._kept = KeptBody(services.in_flight, client)
        self._described = self._recorded = False
        self.watch = Watch(client)
        self.record = new_record(head.method, route, self._envelope, headers, self._policy)

    async def run(self) -> None:
        try:
            async with self.watch:
                destination = await self._identify()
                await self._admit()
                body, expected = await self._read_and_review(destination)
                response = await self._forward(destination, body)
                while mended := await self._gate(response, expected, destination):
                    response = await self._forward(destination, mended)
        except ClientLeft:
            self.record.outcome = "client_left"
        except Interrupted as interrupted:
            await self._fail(interrupted.outcome, _why_interrupted(interrupted.outcome))
        except (UpstreamCut, UncheckableReply) as cut:
            await self._fail("upstream_cut", cut)
        except Refusal as refusal:
            unreachable: Outcome = "upstream_timeout" if refusal.status == 504 else "upstream_unreachable"
            await self._fail(unreachable if self.record.attempts else "refused", refusal)
        except asyncio.CancelledError:
            self.record.outcome = "shutdown"
            raise
        except Exception as error:
            self.record.crashes.append(crash_site(error))
            await self._fail("internal_error", Refusal(500, "The proxy failed. Its log has the place."))
        finally:
            try:
                self._record()
            finally:
                await self._close_upstream()

    async def _identify(self) -> Destination:
        services, headers, record = self._services, self._headers, self.record
        if any(services.via in hops for hops in headers.getall("via", ())):
            raise Refusal(502, "This proxy's upstream leads back to itself. Point --upstream at the API.")
        headers.add("via", services.via)
        caller = await services.callers.identify(headers, self._policy)
        record.team, self._policy = caller.team, self._policy.for_team(caller.team).for_user(caller.user)
        if caller.user:
            record.user, record.user_verified, record.user_from = caller.user, True, None
        enforce(record, 403, list(check_access(self._route, headers, caller, self._policy)))
        return services.forwarder.destination(self._route, headers, caller, self._policy)

    async def _admit(self) -> None:
        """Before the body is read, so that a caller over its limit costs nothing and every request counts."""
        self._services.recording.admit()
        policy, record = self._policy, self.record
        if policy.limited and (exceeded := await self._services.limiter.admit(policy, record)):
            enforce(record, 429, [limit_finding(exceeded, policy)], exceeded.retry_after)

    async def _read_and_review(self, to: Destination) -> tuple[SentOnce | Upload | None, Expected]:
        services, route = self._services, self._route
        signed = to.lends and route.platform == "bedrock"  # a signature covers the whole body
        if not (route.reviewed_as or signed):
            return self._unread_body(), Expected()
        intake = Intake(
            self._client, self._headers, services.in_flight, MAX_BATCH if route.kind == "batch" else MAX_BODY
        )
        body = await intake.read(services.settings.body_timeout)
        self.record.request_bytes = len(body)
        self._had_request = monotonic()
        self.watch.for_departure()
        expected = Expected()
        if route.reviewed_as:
            body, expected = await self._review(body, intake, to)
        return SentOnce(body, self._kept.on_sent), expected

    def _unread_body(self) -> Upload | None:
        chunked = any(name == b"transfer-encoding" for name, _ in self._head.headers)
        if chunked or self._headers.get("content-length", "0") != "0":
            return Upload(self._upload())
        self.watch.for_departure()
        return None

    async def _upload(self) -> AsyncIterator[bytes]:
        watch = self.watch
        try:
            async for chunk in self._client.chunks():
                self.record.request_bytes += len(chunk)
                yield chunk
        except ClientLeft:
            watch.interrupt("client_left")
            raise
        watch.for_departure()

    async def _review(self, sent: bytes, intake: Intake, to: Destination) -> tuple[bytes, Expected]:
        policy = self._policy
        try:
            body = await intake.decode(sent)
        except Unreadable as error:
            reviewed = not_read(sent, error, policy)
        else:
            reviewed = await self._services.reviewer.run(
                len(body),
                lambda: review(body, self._route, self._envelope, policy, self.record, self._recall),
            )
        reviewed.describe(self.record, policy)
        if reviewed.review.refusal:
            raise reviewed.review.refusal
        if reviewed.rescuer:
            self._kept.keep(reviewed.rescuer)
        if not reviewed.review.changed:
            return sent, reviewed.expected
        to.describe_edited_body(reviewed.betas(self._envelope.betas))
        return reviewed.review.body, reviewed.expected

    def _checkpoint(self) -> None:
        if self._recorded:
            raise ClientLeft

    async def _forward(self, to: Destination, body: SentOnce | Upload | None) -> httpx.Response:
        settings, route, record = self._services.settings, self._route, self.record
        self._client.last_activity = now = monotonic()
        record.added_ms = record.added_ms or round((now - self._had_request) * 1000, 3)
        # A reply that is not streamed is silent until the model has finished.
        slow = (route.kind == "messages" or route.on_cloud) and not (record.stream or route.stream)
        self.watch.for_silence(settings.reply_timeout if slow else settings.idle_timeout)
        if reads_results(route, self._policy) and self._policy.restricts:
            to.headers.popall("range", None)  # part of a line cannot be judged
        record.attempts += 1
        response = await self._services.forwarder.send(self._head.method, route, self._head.query, to, body)
        self._response = response
        record.upstream_request_id = response.headers.get("request-id") or response.headers.get(
            "x-amzn-requestid"
        )
        return response

    async def _gate(self, response: httpx.Response, expected: Expected, to: Destination) -> SentOnce | None:
        """Gives the client the reply. Or else, before any byte of it, gives the body to send instead."""
        client, status = self._client, response.status_code
        if status != RESCUED_STATUS:
            self._kept.let_go()
        head = ReplyHead(status, response.headers)
        self._delivery = delivery = delivery_for(self._head.method, self._route, self._policy, expected, head)
        relay, headers = Relay(response, delivery, client), reply_headers(response, delivery)
        if status >= 400:
            self.record.outcome = "upstream_error"
        if delivery.whole:
            body = await relay.run()
            if status == RESCUED_STATUS and (mended := await self._rescue(delivery, to)):
                return mended
            self._describe_reply(status)  # now, so that its findings are in the headers
            await self._answer(status, headers, body)
            return None
        await client.start(status, headers + self._own_headers())
        with OPEN_STREAMS.track_inprogress() if delivery.streams_events else contextlib.nullcontext():
            await client.finish(await relay.run())
        if delivery.reply.error:
            self.record.outcome = "upstream_error"
        return None

    async def _rescue(self, refused: Delivery, to: Destination) -> SentOnce | None:
        await self._close_upstream()
        retry = await self._kept.retry(refused.reply.error, self._checkpoint)
        retry.describe(self.record)
        if retry.body is None:
            return None
        self._delivery, self.record.outcome = None, "ok"
        to.describe_edited_body(retry.betas(betas_in(to.headers)))
        return SentOnce(retry.body)

    async def _answer(self, status: int, headers: RawHeaders, body: bytes) -> None:
        await self._client.start(
            status, [*headers, (b"content-length", b"%d" % len(body)), *self._own_headers()]
        )
        await self._client.finish(body)

    def _own_headers(self) -> RawHeaders:
        headers = [(b"toolmend-request-id", self.record.request_id.encode())]
        if self.record.findings:
            headers.append((b"toolmend-findings", findings_header(self.record.findings).encode()))
        if self._services.draining:
            headers.append((b"connection", b"close"))
        return headers

    async def _fail(self, outcome: Outcome, refusal: Refusal | None) -> None:
        """Say why, where the reply's state allows. Otherwise leave it unfinished, which aborts it."""
        await self._close_upstream()
        if self._client.finished:
            return
        self.record.outcome = outcome
        if refusal is None:
            return
        refusal = for_claude_code(refusal, self._headers, self.record)
        describe_refusal(self.record, refusal)
        request_id = self.record.request_id
        with contextlib.suppress(TimeoutError, OSError):
            async with asyncio.timeout(_LAST_WORD_SECONDS):
                if not self._client.status:
                    status, headers, body = refusal.response(
                        request_id, for_aws=self._route.platform == "bedrock"
                    )
                    await self._answer(status, [(k.encode(), v.encode()) for k, v in headers.items()], body)
                elif self._delivery and (last_word := self._delivery.last_word(refusal, request_id)):
                    await self._client.finish(last_word)

    async def _close_upstream(self) -> None:
        response, self._response = self._response, None
        if response:
            await response.aclose()

    def _describe_reply(self, status: int) -> None:
        self.record.status = status
        if self._delivery and not self._described:
            self._described = True
            self._delivery.describe(self.record)

    def _spend(self) -> Spend:
        if self._delivery and (spend := self._delivery.spend(self.record)) is not None:
            return spend
        abandoned = self._route.kind == "messages" and self.record.outcome in _ABANDONED
        return abandoned_spend(self.record, self._policy.prices) if abandoned else Spend()

    def _record(self) -> None:
        self._recorded = True
        record, client = self.record, self._client
        self._kept.let_go()
        record.duration_ms = round((monotonic() - self._began) * 1000, 3)
        if client.started_at:
            record.first_byte_ms = round((client.started_at - self._began) * 1000, 3)
        limiter, write = self._services.limiter, self._services.recording.write
        self._describe_reply(client.status or CLIENT_LEFT)
        if self._route.batch and any(spend := self._spend()):
            limiter.charge_batch(self._policy, record, spend, self._route.batch, then=write)
            return
        if record.attempts and self._policy.budgeted:
            limiter.charge(self._policy, record, self._spend())
        write(record)


def _why_interrupted(outcome: Outcome) -> Refusal | None:
    if outcome == "upstream_timeout":
        return Refusal(504, "The upstream was silent for longer than the proxy's timeout.")
    return Refusal(529, "The proxy is shutting down.", retry_after=1) if outcome == "shutdown" else None
