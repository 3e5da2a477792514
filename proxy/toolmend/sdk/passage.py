"""One attempt of an SDK client, through the same phases as in the proxy. It does no I/O."""

from __future__ import annotations

import json
from datetime import timedelta
from time import monotonic
from typing import Any

import httpx2
import msgspec
import structlog
from anthropic import APIRequest
from multidict import CIMultiDict

from toolmend.engine.body import as_json
from toolmend.engine.gate.gate import UncheckableReply
from toolmend.engine.memory.recall import Memory, Recall
from toolmend.exchange.access import check_access
from toolmend.exchange.delivery import Delivery, ReplyHead, UpstreamCut
from toolmend.exchange.events import delivery_for
from toolmend.exchange.headers import betas_in, findings_header, platform_of_client
from toolmend.exchange.identity import Caller, sender
from toolmend.exchange.records import CLIENT_LEFT, enforce, new_record
from toolmend.exchange.rescuing import RESCUED_STATUS, Rescuer
from toolmend.exchange.reviewing import Expected, review
from toolmend.exchange.routes import read_route
from toolmend.policy.snapshot import Policy
from toolmend.telemetry.describe import describe_refusal
from toolmend.telemetry.log import logged_fields
from toolmend.telemetry.record import Outcome
from toolmend.wire.errors import Refusal, read_error
from toolmend.wire.framing import SSE
from toolmend.wire.platforms import Envelope

_OF_THE_OLD_BODY = ("content-encoding", "content-length")


def _path(request: APIRequest) -> str:
    """A batch's results are fetched by an absolute URL, which has the base URL's prefix too."""
    _, route, rest = request.path.partition("/v1/messages/batches/")
    return route + rest if route else request.path


def _with_body(request: APIRequest, body: bytes, betas: str | None) -> APIRequest:
    headers = {**request.headers, "anthropic-beta": betas} if betas else request.headers
    return request.copy(body=json.loads(body), headers=headers)


class Passage:
    def __init__(self, request: APIRequest, policy: Policy, memory: Memory) -> None:
        self._memory = memory
        self._request, self._policy = request, policy
        self._began = monotonic()
        self._method = request.method.upper()
        self._headers = CIMultiDict(
            {name: value for name, value in request.headers.items() if isinstance(value, str)}
        )
        self._route = read_route(self._method, _path(request))
        self._envelope = Envelope(
            platform_of_client(self._headers) or "anthropic", betas=betas_in(self._headers)
        )
        self._expected = Expected()
        self._delivery: Delivery | None = None
        self._rescuer: Rescuer | None = None
        self._answer: httpx2.Response | None = None
        self._recorded = False
        self.record = new_record(self._method, self._route, self._envelope, self._headers, policy)

    def review(self) -> APIRequest:
        """The request to send on. Raises `Refusal`."""
        request, policy, record = self._request, self._policy, self.record
        enforce(record, 403, list(check_access(self._route, self._headers, Caller(), policy)))
        if self._route.reviewed_as:
            body = request.json if isinstance(request.json, bytes) else as_json(request.json)
            record.request_bytes = len(body)
            reviewed = review(
                body, self._route, self._envelope, policy, record, Recall(self._memory, sender(self._headers))
            )
            reviewed.describe(record, policy)
            if reviewed.review.refusal:
                raise reviewed.review.refusal
            self._expected, self._rescuer = reviewed.expected, reviewed.rescuer
            if reviewed.review.changed:
                request = _with_body(request, reviewed.review.body, reviewed.betas(self._envelope.betas))
        record.added_ms = round((monotonic() - self._began) * 1000, 3)
        record.attempts += 1
        return request

    def may_rescue(self, response: httpx2.Response) -> bool:
        """If so, read the response and ask `rescue`."""
        return self._rescuer is not None and response.status_code == RESCUED_STATUS

    def rescue(self, request: APIRequest, response: httpx2.Response) -> APIRequest | None:
        """The request to send in place of this refused one. It can take seconds."""
        assert self._rescuer is not None
        complaint = self._rescuer.complaint_in(read_error(response.content))
        if complaint is None:
            return None
        retry = self._rescuer.retry(complaint)
        retry.describe(self.record)
        if retry.body is None:
            return None
        self.record.attempts += 1
        return _with_body(request, retry.body, retry.betas(self._envelope.betas))

    def refused(self, refusal: Refusal) -> httpx2.Response:
        """The answer that the proxy would give, so that the SDK raises its usual exception."""
        cut = isinstance(refusal, UpstreamCut | UncheckableReply)
        status, headers, body = refusal.response(self.record.request_id)
        self.record.status = status
        describe_refusal(self.record, refusal)
        self.end("upstream_cut" if cut else "refused")
        request = httpx2.Request(self._method, self._request.url)
        return httpx2.Response(
            status, headers={**headers, **self._own_headers()}, content=body, request=request
        )

    def begin(self, response: httpx2.Response) -> Delivery:
        record, self._rescuer = self.record, None
        record.status, record.first_byte_ms = (
            response.status_code,
            round((monotonic() - self._began) * 1000, 3),
        )
        record.upstream_request_id = response.headers.get("request-id") or response.headers.get(
            "x-amzn-requestid"
        )
        if response.status_code >= 400:
            record.outcome = "upstream_error"
        # The SDK has turned Bedrock's frames into SSE by now.
        framing = SSE if self._request.stream and response.is_success else None
        head = ReplyHead(response.status_code, response.headers)
        self._delivery = delivery_for(self._method, self._route, self._policy, self._expected, head, framing)
        return self._delivery

    def whole(self, response: httpx2.Response, delivery: Delivery) -> httpx2.Response:
        """For a response that has been read."""
        try:
            body = delivery.feed(response.content) + delivery.end()
        except Refusal as refusal:
            return self.refused(refusal)
        self.end()
        return self.with_body(response, content=body)

    def with_body(self, response: httpx2.Response, **body: Any) -> httpx2.Response:
        headers = [each for each in response.headers.multi_items() if each[0] not in _OF_THE_OLD_BODY]
        headers += self._own_headers().items()
        self._answer = httpx2.Response(
            response.status_code,
            headers=headers,
            request=response.request,
            extensions=response.extensions,
            history=response.history,
            **body,
        )
        self._answer.elapsed = timedelta(milliseconds=self.record.duration_ms)
        return self._answer

    def last_word(self, refusal: Refusal) -> bytes:
        """Ends a stream that cannot go on. Raises where no event can say so."""
        assert self._delivery is not None
        describe_refusal(self.record, refusal)
        self.end("upstream_cut")
        last_word = self._delivery.last_word(refusal, self.record.request_id)
        if last_word is None:
            raise httpx2.RemoteProtocolError(refusal.message)
        return last_word

    def _own_headers(self) -> dict[str, str]:
        headers = {"toolmend-request-id": self.record.request_id}
        if self.record.findings:
            headers["toolmend-findings"] = findings_header(self.record.findings)
        return headers

    def end(self, outcome: Outcome | None = None) -> None:
        """Writes the record, the first time that it is called."""
        if self._recorded:
            return
        self._recorded = True
        record, delivery = self.record, self._delivery
        if outcome == "client_left" and delivery and delivery.reply.ended:
            outcome = None  # it had the whole reply
        record.outcome = outcome or (
            "upstream_error" if delivery and delivery.reply.error else record.outcome
        )
        record.status = record.status or (CLIENT_LEFT if outcome == "client_left" else 0)
        record.duration_ms = round((monotonic() - self._began) * 1000, 3)
        if self._answer:
            self._answer.elapsed = timedelta(milliseconds=record.duration_ms)
        if delivery:
            delivery.describe(record)
        log = structlog.get_logger("toolmend")
        (log.error if record.crashes else log.info)("exchange", **msgspec.to_builtins(logged_fields(record)))
