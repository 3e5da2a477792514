"""The gate on a message that is whole: a plain reply, a line of a batch's results, or a stream's opening."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from toolmend.engine.aliases.renaming import NAMES_TOOLS, Edits, Renaming
from toolmend.engine.gate.gate import Gate, UncheckableReply
from toolmend.wire.blocked_calls import BLOCKED_TOOL
from toolmend.wire.reply import CALLS, Part, Reply, as_message
from toolmend.wire.reply_events import RESULT_LINE, ReplyMessage, decode, one_line
from toolmend.wire.request import replace_lone_surrogates
from toolmend.wire.splice import Edit, Node, Path, encode


@contextmanager
def _editing(document: bytes) -> Iterator[Node]:
    """It may have invalid UTF-8 where we had not needed to look."""
    try:
        yield Node(replace_lone_surrogates(document)[0])
    except (ValueError, RecursionError):
        raise UncheckableReply from None


def patched(document: bytes, edits: dict[Path, Edit]) -> bytes:
    """Raises `UncheckableReply`."""
    with _editing(document) as node:
        return node.patch(edits)


def references_renamed(document: bytes, block: Path, gate: Gate) -> dict[Path, Edit]:
    """The edits to a block that is not a call, such as the result of a tool search."""
    with _editing(document) as node:
        edits = dict(gate.own_names.of_block(node.at(block), block))
    gate.renamed |= bool(edits)
    return edits


def gate_content(document: bytes, at: Path, message: ReplyMessage, reply: Reply, gate: Gate) -> bytes:
    """`message` is at `at` in the document, and is the last that `reply` has read."""
    edits: dict[Path, Edit] = {}
    for part in reply.parts[len(reply.parts) - len(message.content) :]:
        path = (*at, "content", part.index)
        if part.type == "fallback":
            gate.judge.void()
        elif part.call:
            edits.update(_call_edits(part, path, reply, gate))
        elif part.type in NAMES_TOOLS:
            edits |= references_renamed(document, path, gate)
    unfinished = (
        index for index, block in enumerate(message.incomplete_content or ()) if block.type in CALLS
    )
    for index, call in zip(unfinished, reply.left_out, strict=True):
        path = (*at, "incomplete_content", index)
        gate.open(call)
        if gate.judge.enforcing and gate.judge.could_deny(call):
            edits[path] = None  # half a call cannot be judged
        else:
            edits |= references_renamed(document, path, gate)
    if message.stop_reason == "tool_use" and gate.judge.none_left:
        edits[*at, "stop_reason"] = b'"end_turn"'
    return patched(document, edits) if edits else document


def _call_edits(part: Part, path: Path, reply: Reply, gate: Gate) -> Edits:
    assert part.call is not None
    call, name = part.call, part.call.name
    gate.open(call)
    denial = gate.settle(call)
    if denial is None:
        if call.name != name:
            yield (*path, "name"), encode(call.name)
        if call.input != part.opening:
            yield (*path, "input"), call.input
    elif denial.sealed and not reply.is_cut_off(call):
        gate.judge.replace(call)
        yield (*path, "name"), encode(BLOCKED_TOOL)
        yield (*path, "input"), denial.sealed
    else:
        yield path, encode({"type": "text", "text": denial.notice})


def gate_message(body: bytes, gate: Gate, reply: Reply | None = None) -> bytes:
    """It reads the body into `reply`. Raises `UncheckableReply`."""
    reply = reply or Reply()
    message = reply.read_message(body)
    if message is None and gate.judge.enforcing:
        raise UncheckableReply
    return gate_content(body, (), message, reply, gate) if message else body


def gate_result(line: bytes, gate: Gate) -> tuple[bytes, Reply]:
    """The line as the client may have it, and what it says. Raises `UncheckableReply`."""
    reply, document = Reply(), line.strip()
    read = decode(RESULT_LINE, document)
    if read is None and document and gate.judge.enforcing:
        raise UncheckableReply
    if read and (message := read.result.message):
        reply.start(message)
        gated = gate_content(document, ("result", "message"), message, reply, gate)
        if gated is not document:
            line = line[: len(line) - len(line.lstrip())] + gated + line[len(line.rstrip()) :]
    return line, reply


def in_own_names(body: bytes, own_names: Renaming) -> bytes:
    """A whole reply for the audit store: one message, as the API gave it but for the aliases."""
    message = Node(one_line(as_message(body)) or b"null")
    edits: dict[Path, Edit] = {}
    for key in ("content", "incomplete_content"):
        if key in message:
            for index in message[key]:
                edits.update(own_names.of_block(message[key][index], (key, index)))
    return message.patch(edits)
