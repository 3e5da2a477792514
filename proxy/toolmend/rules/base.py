"""What a rule is, what it may look at and what it reports."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from toolmend.rules.proof import Proofs
from toolmend.wire.blocks import Block, Message
from toolmend.wire.reply import Call
from toolmend.wire.request import Request
from toolmend.wire.splice import Path
from toolmend.wire.tools import Tools

_MAX_QUOTED = 80


class Kind(enum.Enum):
    """What a rule's faults are, which decides its action unless the policy sets one."""

    REPAIR = "The API would refuse it. Repaired by default, and refused in `reject` mode."
    IMPROVE = "The API accepts it, but the model does worse. Repaired in both `fix` and `reject` mode."
    REFUSE = "The API would refuse it, and no repair is faithful. Refused by default."
    OPTIONAL = "The API accepts it. Reported by default; repaired if the policy sets the rule to `fix`."
    ADVICE = "The API decides, or it is advice. Reported and forwarded by default."


class Fault(NamedTuple):
    """One place where a rule applies."""

    path: Path
    # One sentence. It may name tools, ids and keys, but never quotes a prompt, argument or output.
    problem: str
    subject: Block | Message | None = None
    repairable: bool = True
    # Reported only, whatever the policy says: the evidence is too weak to act on.
    advisory: bool = False
    # A hash of the text concerned, by which it can be recognised in other requests.
    digest: str | None = None

    @classmethod
    def at(cls, subject: Block | Message, problem: str, *, repairable: bool = True) -> Fault:
        return cls(subject.path, problem, subject, repairable)


class Context(NamedTuple):
    request: Request
    proofs: Proofs


Check: TypeAlias = Callable[[Context], Iterable[Fault]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule:
    name: str
    kind: Kind
    summary: str  # the fault, in one line
    why: str  # what it does to the request or the model
    cure: str  # what the developer should change
    repair: str = ""  # what toolmend does about it
    api_errors: tuple[str, ...] = ()  # fixed parts of the API's own messages for it
    example: Mapping[str, Any]  # a request that shows it
    check: Check | None = None
    # For rules on replies: the problems with one call, and a `tool_use` block that shows one.
    check_call: Callable[[Call, Tools], Iterable[str]] | None = None
    example_call: Mapping[str, Any] | None = None
    example_policy: Mapping[str, Any] | None = None


def on_tools(check: Callable[[Tools], Iterable[Fault]]) -> Check:
    """A check that reads only `tools`, and so runs once for each distinct list."""

    def faults(tools: Tools) -> tuple[Fault, ...]:
        return tuple(check(tools))

    return lambda context: context.request.tools.derive(faults)


def quoted(name: object) -> str:
    """A client's name or id, made short and safe for a message, a log or a terminal."""
    text = str(name)
    shown = "".join(char if char.isprintable() else "?" for char in text[:_MAX_QUOTED])
    return f"`{shown}…`" if len(text) > _MAX_QUOTED else f"`{shown}`"
