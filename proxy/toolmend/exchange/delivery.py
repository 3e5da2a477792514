"""The gate phase: a reply's bytes in, the client's bytes out.

It does no I/O, so the proxy and the SDK middleware both run it as it is. Streams are in `events`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from toolmend.engine.findings import Finding
from toolmend.engine.gate.advice import check_calls
from toolmend.engine.gate.calls import CallJudge, judge_calls
from toolmend.engine.gate.whole import gate_message, gate_result
from toolmend.exchange.reviewing import Expected
from toolmend.exchange.routes import Route
from toolmend.policy.snapshot import Policy
from toolmend.settings import MEGABYTE
from toolmend.telemetry.describe import MAX_FINDINGS, add_findings, describe_reply
from toolmend.telemetry.log import crash_site
from toolmend.telemetry.record import Record
from toolmend.wire.errors import Refusal, read_error
from toolmend.wire.reply import Reply
from toolmend.wire.splice import Edit, Node, Path, encode
from toolmend.wire.usage import tokens_in, tokens_of

MAX_REPLY = 128 * MEGABYTE

_RESULTS_PATH = re.compile(r"/v1/messages/batches/[^/]+/results.*")


class UpstreamCut(Refusal):
    def __init__(self, message: str = "The upstream's reply broke off before its end.") -> None:
        super().__init__(502, message)


class ReplyHead(NamedTuple):
    status: int
    headers: Mapping[str, str]

    @property
    def succeeded(self) -> bool:
        return 200 <= self.status < 300


class Delivery:
    """This one passes a reply on unread. `feed` and `end` raise a `Refusal` if the reply cannot go on."""

    whole = False  # nothing goes to the client before `end`
    streams_events = False

    def __init__(self, route: Route, policy: Policy, expected: Expected, head: ReplyHead) -> None:
        self.route, self.policy, self.expected, self.head = route, policy, expected, head
        self.reply = Reply()
        self.kept = bytearray() if route.kind == "messages" and policy.audit_content == "bodies" else None
        judged = route.kind == "messages" and head.succeeded and policy.judges_calls and policy.enforcing
        self.judge = CallJudge(policy, expected.called) if judged and not expected.other_format else None

    @property
    def decodes(self) -> bool:
        """Whether it wants the reply with its Content-Encoding undone."""
        return self.route.kind != "other"

    @property
    def holding(self) -> bool:
        """Whether bytes that have come are being kept back, so that the client may need a ping."""
        return False

    def feed(self, chunk: bytes) -> bytes:
        return chunk

    def end(self, *, broken: bool = False) -> bytes:
        if broken:
            raise UpstreamCut
        return b""

    def pings(self, quiet_seconds: float) -> bytes:
        return b""

    def last_word(self, refusal: Refusal, request_id: str) -> bytes | None:
        """What tells a client, whose reply has begun, that it failed. None if only an abort can."""
        return None

    def tokens(self) -> int | None:
        """What the reply cost, if it says."""
        return tokens_of(self.reply) if self.route.kind == "messages" and self.reply.usage else None

    def findings(self) -> list[Finding]:
        """Ask once, when the reply is over. It also marks the reply's calls that were denied."""
        reply, judge, policy = self.reply, self.judge, self.policy
        if not reply.calls:
            return []
        findings: list[Finding] = []
        if judge:
            denied = {(call.index, call.id) for call in judge.denied}
            for call in reply.calls:
                call.denied = (call.index, call.id) in denied
            judge.observe(reply.calls)
            findings += judge.findings
            if judge.none_left and reply.stop_reason == "tool_use":
                reply.stop_reason = "end_turn"
        elif policy.reads_calls:
            findings += judge_calls(reply.calls, policy, self.expected.called)
        if self.expected.tools:
            findings += check_calls(
                [call for call in reply.calls if not call.denied], self.expected.tools, policy
            )
        return findings

    def describe(self, record: Record) -> None:
        """Call it once, when `record` has its status and outcome."""
        try:
            add_findings(record, self.findings())
        except Exception as error:
            record.crashes.append(crash_site(error))
        describe_reply(record, self.reply, self.policy, None if self.kept is None else bytes(self.kept))


class Document(Delivery):
    """A reply that is read whole: a plain message, an error, or a batch's state."""

    whole = True

    def __init__(self, route: Route, policy: Policy, expected: Expected, head: ReplyHead) -> None:
        super().__init__(route, policy, expected, head)
        self._body = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        self._body += chunk
        if len(self._body) > MAX_REPLY:
            raise UpstreamCut(f"The upstream's reply is over {MAX_REPLY // MEGABYTE} MB.")
        return b""

    def end(self, *, broken: bool = False) -> bytes:
        super().end(broken=broken)
        body, self._body = bytes(self._body), bytearray()
        if self.kept is not None:
            self.kept += body
        if self.head.status >= 400:
            self.reply.error = read_error(body, self.head.headers.get("x-amzn-errortype"))
        elif self.route.kind == "messages":
            self.reply.read_message(body)
            return gate_message(body, self.judge) if self.judge else body
        elif self.route.kind != "count_tokens":
            return with_relative_results_url(body)
        return body


class Results(Delivery):
    """A batch's results, line by line."""

    def __init__(self, route: Route, policy: Policy, expected: Expected, head: ReplyHead) -> None:
        super().__init__(route, policy, expected, head)
        self._rest = bytearray()
        self._lines = self._tokens = self._omitted = 0
        self._findings: list[Finding] = []
        self._seen: set[tuple[str, str]] = set()

    def feed(self, chunk: bytes) -> bytes:
        whole, newline, tail = chunk.rpartition(b"\n")
        lines = []
        if newline:
            lines = (bytes(self._rest) + whole).split(b"\n")
            self._rest.clear()
        self._rest += tail
        if len(self._rest) > MAX_REPLY:
            raise UpstreamCut(f"A result is over {MAX_REPLY // MEGABYTE} MB.")
        return b"".join([self._line(line + newline) for line in lines])

    def end(self, *, broken: bool = False) -> bytes:
        super().end(broken=broken)
        return self._line(bytes(self._rest))

    def _line(self, line: bytes) -> bytes:
        judge = CallJudge(self.policy)
        line, usage = gate_result(line, judge)
        judge.observe(judge.calls)
        self._tokens += tokens_in(usage)
        for each in judge.findings:
            if len(self._findings) < MAX_FINDINGS or (each.rule, each.action) not in self._seen:
                self._seen.add((each.rule, each.action))
                self._findings.append(
                    msgspec.structs.replace(each, place=("results", self._lines, *each.place[1:]))
                )
            else:
                self._omitted += 1
        self._lines += 1
        return line

    def tokens(self) -> int:
        return self._tokens

    def findings(self) -> list[Finding]:
        return self._findings

    def describe(self, record: Record) -> None:
        super().describe(record)
        record.findings_omitted += self._omitted


def reads_results(route: Route, policy: Policy) -> bool:
    return route.kind == "batch_results" and (policy.reads_calls or policy.limits.tokens_per_day is not None)


def with_relative_results_url(body: bytes) -> bytes:
    """A batch, or a page of them, whose results the SDK will fetch from its own base URL: from us."""
    try:
        value = msgspec.json.decode(body, type=dict[str, object])
    except (ValueError, RecursionError):
        return body
    page = value.get("data")
    batches: dict[Path, object] = {(): value}
    batches.update(
        {("data", index): each for index, each in enumerate(page)} if isinstance(page, list) else {}
    )
    edits: dict[Path, Edit] = {}
    for path, batch in batches.items():
        if isinstance(batch, dict) and isinstance(url := batch.get("results_url"), str):
            known = _RESULTS_PATH.search(url)
            edits[(*path, "results_url")] = encode(
                known[0] if known else f"/v1/messages/batches/{batch.get('id')}/results"
            )
    return Node(body).patch(edits)
