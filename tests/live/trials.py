"""What is sent for each rule, what toolmend expects the API to say, and whether it did."""

import json
from typing import NamedTuple

from tests.support.rescue import carry
from toolmend.cli.rules import example_policy
from toolmend.rules.api_errors import kind_of_error
from toolmend.rules.base import Kind, Rule
from toolmend.rules.catalogue import RULES
from toolmend.rules.helpers import examples

MAX_TOKENS = 64

_REFUSED = (Kind.REPAIR, Kind.REFUSE, Kind.RESCUE)
# No example can hold a real signature, so these errors say nothing about a rule that is not about them.
_MADE_UP = ("thinking-signature", "encrypted-content")
_KINDS_OF_RESCUES = {"refused-thinking": "thinking-signature", "unbound-thinking": "thinking-prefix-changed"}
_BETAS = {'"advisor_': "advisor-tool-2026-03-01", '"mcp_': "mcp-client-2025-11-20"}


class Verdict(NamedTuple):
    word: str  # "agrees", "DISAGREES" or "not judged"
    detail: str = ""


class Trial(NamedTuple):
    rule: Rule
    request: dict

    @property
    def is_refused(self):
        """None where toolmend leaves it to the API."""
        if self.rule.kind is Kind.ADVICE:
            return True if self.rule.refused else None
        return self.rule.kind in _REFUSED

    @property
    def requests(self):
        """How many it sends, if all goes as expected."""
        return 3 if self.rule.kind is Kind.RESCUE else 2 if self.rule.repair else 1

    def run(self, send):
        """`send(bytes, betas)` gives a reply and None, or None and the error of a 400."""
        text = json.dumps(self.request)
        own = [beta for mark, beta in _BETAS.items() if mark in text]

        def answer(body, betas=""):
            return send(body, ",".join(filter(None, [*own, betas])))

        yield "as it is", self._as_it_is(answer(text.encode())[1])
        if self.rule.repair:
            yield "repaired", self._repaired(carry(self.request, example_policy(self.rule), answer).error)

    def _as_it_is(self, error):
        if error is None:
            return Verdict("DISAGREES", "the API takes it") if self.is_refused else Verdict("agrees", "taken")
        kind, message = _kind(error), error["message"]
        if self.is_refused is False:
            return self._repaired(error)
        named = kind in (self.rule.name, _KINDS_OF_RESCUES.get(self.rule.name))
        if named or any(text in message for text in self.rule.api_errors):
            return Verdict("agrees", "refused")
        if kind in _MADE_UP:
            return self._repaired(error)
        if not self.rule.api_errors:
            return Verdict("agrees", f"refused: {message}")
        return Verdict("DISAGREES", f"refused in words that the rule does not list: {message}")

    def _repaired(self, error):
        if error is None:
            return Verdict("agrees", "taken")
        if _kind(error) in _MADE_UP:
            return Verdict("not judged", "the API saw that the example's signature is made up")
        return Verdict("DISAGREES", f"refused: {error['message']}")


def _kind(error):
    return kind_of_error(error["message"], (error.get("details") or {}).get("error_code"))


def trials(names, model):
    """Rules on replies have no trial: they say nothing of what the API takes."""
    usual = examples.request()["model"]
    for rule in RULES.values():
        if (rule.check or rule.kind is Kind.RESCUE) and (not names or rule.name in names):
            request = dict(rule.example)
            if "thinking" not in request:  # whose budget must fit into `max_tokens`
                request["max_tokens"] = MAX_TOKENS
            if model and request["model"] == usual:
                request["model"] = model
            yield Trial(rule, request)
