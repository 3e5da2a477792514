"""The policy's verdict on each call of a reply. Streams, plain replies and batch results all ask here."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from toolmend.engine.findings import Finding
from toolmend.policy.conditions import Condition, ConditionFailed
from toolmend.policy.names import tool_names
from toolmend.policy.snapshot import Policy
from toolmend.rules.base import quoted, shortened
from toolmend.wire.reply import Call, Reply
from toolmend.wire.request import Request, replace_lone_surrogates

MAX_INPUT_BYTES = 4 * 1024 * 1024
TOO_LARGE = "Its input is too large to be checked."

_ARGUMENTS = msgspec.json.Decoder(dict[str, Any])
_NUL = re.compile(rb"(?<!\\)(?:\\\\)*+\\u0000")
_LONG_NUMBER = re.compile(rb"\d{19}")


def _as_called(name: object, group: object) -> list[str]:
    return [str(name), f"{group}.{name}"] if group else [str(name)]


def called_in(request: Request) -> list[str]:
    """The names of the calls in the history, the API's own included, in order."""
    calls = sorted(
        [*request.history.calls, *request.history.server_calls], key=lambda c: (c.message, c.index)
    )
    return [name for call in calls for name in _as_called(call.name, call.toolset_name or call.server_name)]


def _cel_number(digits: str) -> int | float:
    """CEL's integers have 64 bits, and one that does not fit would fail every condition."""
    return int(digits) if len(digits) <= 20 and -(2**63) <= int(digits) < 2**63 else float(digits)


def _arguments(text: bytes) -> dict[str, Any]:
    # The CEL library ends a string at a NUL, so a condition would not see what follows one.
    if b"\\u0000" in text and _NUL.search(text):
        raise ConditionFailed("the input holds a NUL character")
    try:
        text = replace_lone_surrogates(text)[0] or b"{}"
        arguments = _ARGUMENTS.decode(text)
        return json.loads(text, parse_int=_cel_number) if _LONG_NUMBER.search(text) else arguments
    except (ValueError, RecursionError):
        raise ConditionFailed("the input is not a whole JSON object") from None


class CallJudge:
    """For one reply. Give it every call, in order."""

    def __init__(self, policy: Policy, called: Iterable[str] = ()) -> None:
        self._policy = policy
        self._called = list(called)
        self._runnable: set[int] = set()
        self.enforcing = policy.enforcing and policy.judges_calls
        self.findings: list[Finding] = []
        self.denied: list[Call] = []

    @property
    def none_left(self) -> bool:
        """Whether a call was blocked, and the client has no other to run."""
        return bool(self.denied) and not self._runnable

    def void(self, index: int | None = None) -> None:
        """The client will not run this call or, after a fallback, any so far."""
        self._runnable -= self._runnable if index is None else {index}

    def _conditions(self, names: tuple[str, ...]) -> list[Condition]:
        return [condition for condition in self._policy.conditions if condition.tools.cover(*names)]

    def could_deny(self, call: Call) -> bool:
        """From its name alone."""
        names = tool_names(call.name, call.toolset)
        return call.type == "tool_use" and bool(
            not self._policy.tools.permits(*names) or self._conditions(names)
        )

    def judge(self, call: Call, *, also: bytes = b"", too_large: bool = False) -> str | None:
        """Why the client must not have this call, or None. `also` is a second reading of its input."""
        names = tool_names(call.name, call.toolset or call.server)
        rule, reason = "denied-call", None
        if call.type != "tool_use":
            if self._policy.tools.denied.cover(*names):
                self._note(
                    "denied-tool", call, f"The API has already run {quoted(call.name)}, which is denied."
                )
        elif not self._policy.tools.permits(*names):
            rule, reason = "denied-tool", "The tool is not allowed."
        elif conditions := self._conditions(names):
            too_large = too_large or len(call.input) > MAX_INPUT_BYTES
            reason = TOO_LARGE if too_large else self._reason(conditions, call.input)
            reason = reason or (self._reason(conditions, also) if also else None)
        if reason:
            call.denied = self._policy.enforcing
            self._note(rule, call, f"The policy denies this call to {quoted(call.name)}. {reason}")
        if call.denied:
            self.denied.append(call)
        else:
            if call.type == "tool_use":
                self._runnable.add(call.index)
            self._called += _as_called(call.name, call.toolset or call.server)
        return reason if call.denied else None

    def _reason(self, conditions: list[Condition], text: bytes) -> str | None:
        reason = ""
        try:
            arguments = _arguments(text)
            for condition in conditions:
                reason = condition.reason
                if condition.holds(arguments, self._called):
                    return reason or "A condition in `deny_calls` holds for it."
        except Exception as error:
            why = error if isinstance(error, ConditionFailed) else f"it raised {type(error).__name__}"
            return f"A condition could not be checked, because {why}. {reason}".rstrip()
        return None

    def _note(self, rule: str, call: Call, problem: str) -> None:
        place, tool = ("reply", "content", call.index), shortened(call.name)
        self.findings.append(Finding(rule, "reject" if call.denied else "observe", place, problem, tool=tool))


def judge_calls(calls: Iterable[Call], policy: Policy, called: Sequence[str] = ()) -> list[Finding]:
    """The findings on one reply's calls, which are left unchanged. `called` is from `called_in`."""
    judge = CallJudge(policy, called)
    for call in calls:
        judge.judge(msgspec.structs.replace(call, denied=False))
    return judge.findings


def judge_reply(body: bytes, policy: Policy, called: Sequence[str] = ()) -> list[Finding]:
    """The same for a stored reply, plain or streamed."""
    return judge_calls(Reply.of(body).calls, policy, called)
