"""Drives the review and the rescue with no proxy around them."""

import json
from dataclasses import dataclass, field

from tests.support.policies import policy
from toolmend.exchange.records import new_record
from toolmend.exchange.reviewing import review
from toolmend.exchange.routes import read_route
from toolmend.rules.helpers.examples import assistant, call, request, result, user
from toolmend.testing.errors import ApiError
from toolmend.testing.messages import Messages
from toolmend.testing.model import Model
from toolmend.wire.platforms import Envelope


def showing(*blocks, **fields):
    """A request whose last result holds these blocks."""
    return request(assistant(call()), user(result(content=list(blocks))), **fields)


def shown(body):
    return body["messages"][2]["content"][0]["content"]


@dataclass
class Outcome:
    sent: list = field(default_factory=list)  # each attempt's body
    findings: list = field(default_factory=list)
    reply: dict | None = None
    error: dict | None = None

    @property
    def fixed(self):
        return [(each.rule, each.path) for each in self.findings if each.action == "fix"]


def carry(body, policy, answer, platform="anthropic"):
    """Review, send and rescue. `answer(bytes, betas)` gives a reply and None, or None and an error."""
    route, envelope = read_route("POST", "/v1/messages"), Envelope(platform)
    record = new_record("POST", route, envelope, {}, policy)
    reviewed = review(json.dumps(body).encode(), route, envelope, policy, record)
    outcome, rescuer = Outcome(findings=list(reviewed.review.findings)), reviewed.rescuer
    data, betas = reviewed.review.body, reviewed.betas(())
    while data:
        outcome.sent.append(json.loads(data))
        outcome.reply, outcome.error = answer(data, betas or "")
        complaint = rescuer and rescuer.complaint_in(outcome.error)
        if not complaint:
            break
        retry = rescuer.retry(complaint)
        assert retry.crash is None
        data, betas = retry.body, retry.betas(()) or betas
        outcome.findings += retry.findings
    return outcome


class Api:
    """`errors` come before the stand-in's own judgement. Without `details`, it is as on Bedrock."""

    def __init__(self, *errors, details=True, platform="anthropic", **keys):
        self.messages = Messages(Model())
        self._errors, self._details = list(errors), details
        self._platform, self._policy = platform, policy(**keys)

    def send(self, body):
        return carry(body, self._policy, self._answer, self._platform)

    def _answer(self, data, betas):
        if self._errors:
            return None, self._errors.pop(0)
        try:
            return self.messages.create(
                json.loads(data), {"anthropic-version": "2023-06-01", "anthropic-beta": betas}
            ), None
        except ApiError as refusal:
            error = refusal.envelope()["error"]
            return None, error if self._details else {"message": error["message"]}
