"""The reply's way to the client: which relay it takes, and what the policy makes of it."""

from __future__ import annotations

import msgspec

from toolmend.engine.gate.advice import check_calls
from toolmend.engine.gate.calls import CallJudge, called_in, judge_calls
from toolmend.engine.gate.whole import gate_message
from toolmend.engine.review import RequestReview
from toolmend.exchange.gating import GatedEvents, GatedResults
from toolmend.exchange.relay import Relay, with_relative_results_url
from toolmend.exchange.routes import Route
from toolmend.policy.snapshot import Policy
from toolmend.telemetry.describe import add_findings, describe_reply
from toolmend.telemetry.log import crash_site
from toolmend.telemetry.metrics import OPEN_STREAMS
from toolmend.telemetry.record import Record
from toolmend.wire.reply import Reply
from toolmend.wire.tools import Tools
from toolmend.wire.usage import BYTES_PER_TOKEN, tokens_of

# The API may have read the whole request by then, and we never learn its count.
_ABANDONED = ("client_left", "upstream_timeout", "upstream_cut")


class Delivery:
    """Keeps of the request only what the reply is judged by."""

    def __init__(self, route: Route, policy: Policy, record: Record) -> None:
        self._route, self._policy, self._record = route, policy, record
        self._tools: Tools | None = None  # on offer to the model, where the request shows them all
        self._called: list[str] = []
        self._judge: CallJudge | None = None
        self._results: GatedResults | None = None
        self._concluded = False
        self.relay: Relay | None = None

    @property
    def reads_results(self) -> bool:
        policy = self._policy
        return self._route.kind == "batch_results" and (
            policy.judges_calls or policy.limits.tokens_per_day is not None
        )

    def note_request(self, review: RequestReview) -> None:
        if self._route.kind != "messages":
            return
        if not review.request.continues_thread:
            self._tools = review.forwarded.offered_tools
        if any(condition.reads_called for condition in self._policy.conditions):
            self._called = called_in(review.request)

    async def run(self, relay: Relay, *, head: bool) -> None:
        self.relay, kind, policy = relay, self._route.kind, self._policy
        succeeded = 200 <= relay.status < 300
        if kind == "messages" and succeeded and policy.judges_calls and policy.enforcing:
            self._judge = CallJudge(policy, self._called)
        if self.reads_results and succeeded and not head:
            self._results = GatedResults(relay, lambda: CallJudge(policy), self._note_result)
            await self._results.run()
        elif kind in ("other", "batch_results") or head:
            await relay.unread(decoded=kind != "other")
        elif kind == "messages" and relay.is_stream:
            with OPEN_STREAMS.track_inprogress():
                await (GatedEvents(relay, self._judge).run() if self._judge else relay.events())
        else:
            await relay.send_document(self._document(await relay.read_document(), relay))

    def _document(self, body: bytes, relay: Relay) -> bytes:
        if self._route.kind == "messages" or relay.status >= 400:
            relay.reply.read_message(body)
            body = gate_message(body, self._judge) if self._judge else body
            self._conclude(relay.reply)  # now, so that the findings are in the headers
            return body
        return body if self._route.kind == "count_tokens" else with_relative_results_url(body)

    def _note_result(self, line: int, judge: CallJudge) -> None:
        findings = [
            msgspec.structs.replace(each, place=("results", line, *each.place[1:])) for each in judge.findings
        ]
        if findings:
            add_findings(self._record, findings)

    def _conclude(self, reply: Reply) -> None:
        if self._concluded or not reply.calls:
            return
        self._concluded = True
        record, judge = self._record, self._judge
        try:
            if judge:
                add_findings(record, judge.findings)
                denied = {(call.index, call.id) for call in judge.denied}
                for call in reply.calls:
                    call.denied = (call.index, call.id) in denied
                if judge.none_left and reply.stop_reason == "tool_use":
                    reply.stop_reason = "end_turn"
            elif self._policy.judges_calls:
                add_findings(record, judge_calls(reply.calls, self._policy, self._called))
            if self._tools:
                delivered = [call for call in reply.calls if not call.denied]
                add_findings(record, list(check_calls(delivered, self._tools, self._policy)))
        except Exception as error:
            record.crashes.append(crash_site(error))

    def describe(self) -> None:
        if relay := self.relay:
            self._conclude(relay.reply)
            describe_reply(
                self._record, relay.reply, self._policy, None if relay.kept is None else bytes(relay.kept)
            )

    def tokens(self) -> int:
        """For a request that was forwarded."""
        if self._results:
            return self._results.tokens
        if self._route.kind != "messages":
            return 0
        if self.relay and self.relay.reply.usage:
            return tokens_of(self.relay.reply)
        return self._record.request_bytes // BYTES_PER_TOKEN if self._record.outcome in _ABANDONED else 0
