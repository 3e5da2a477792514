"""The gate on a streamed reply: frames in, frames out. A call is held only if its input matters."""

from __future__ import annotations

from dataclasses import dataclass

from toolmend.engine.aliases.renaming import NAMES_TOOLS
from toolmend.engine.gate.gate import Denial, Gate, UncheckableReply
from toolmend.engine.gate.whole import gate_content, patched, references_renamed
from toolmend.policy.call_rules import MAX_INPUT_BYTES
from toolmend.wire.blocked_calls import BLOCKED_TOOL
from toolmend.wire.framing import SSE, Framing
from toolmend.wire.reply import Call, Part, Reply
from toolmend.wire.reply_events import Event, UnreadEvent, event_in
from toolmend.wire.splice import Edit, Path, encode
from toolmend.wire.sse import read_frame

MAX_HELD_BYTES = 32 * 1024 * 1024

_ENDINGS = ("message_delta", "message_stop")


@dataclass(eq=False)
class _Held:
    """A call whose frames are kept back. What they add up to is in its `Part`."""

    part: Part
    call: Call
    start: bytes  # its first frame, as SSE
    deniable: bool
    too_large: bool = False  # it will be denied, so its further frames are not kept
    stopped: bool = False


class StreamGate:
    """It sees whole frames only, so how the stream was cut into chunks cannot matter."""

    def __init__(self, gate: Gate, framing: Framing = SSE, reply: Reply | None = None) -> None:
        self._gate, self._judge, self._framing = gate, gate.judge, framing
        self._reply = reply or Reply()
        self._strict = gate.judge.enforcing
        self.holding = False
        self._held: dict[int, _Held] = {}
        # Denied calls whose replacement depends on whether the reply turns out to end inside them.
        self._denied: list[tuple[_Held, Denial]] = []
        # All that has come since a call was first held, in order, with the call that each frame is part of.
        self._queue: list[tuple[_Held | None, bytes]] = []
        self._queued_bytes = 0
        self._pings: list[int] = []  # places in the queue
        self._judged: set[int] = set()

    def feed(self, frame: bytes, as_sse: bytes | None = None) -> bytes:
        """What may go to the client now. It reads the frame into the reply. Raises `UncheckableReply`."""
        as_sse = as_sse or self._framing.as_sse(frame)
        event = self._reply.read_event(as_sse)
        if event is None:
            if not (self.holding or (self._strict and b"partial_json" in as_sse)):
                return frame
            event = event_in(as_sse)
        kind, owner = event.type, None
        if type(event) is UnreadEvent and kind != "error":
            if self._strict and (kind.startswith(("content_block", "message")) or b"tool_use" in as_sse):
                raise UncheckableReply
        elif kind == "content_block_delta":
            owner = self._held.get(event.index)
            if event.index in self._judged and event.delta and event.delta.partial_json:
                raise UncheckableReply
        elif kind == "error":
            return self._abandon() + frame
        else:
            owner, edited = self._read(event, as_sse)
            frame = self._framing.write(kind, edited) if edited else frame
            self.holding = bool(self._held or self._denied)
        if not (self.holding or self._queue):
            return frame
        if kind == "ping":
            self._pings.append(len(self._queue))
        self._enqueue(owner, frame)
        return b"" if self.holding else self._flush()

    def release_pings(self) -> bytes:
        """Pings keep their place among the held frames, unless the client has waited long enough."""
        pings = b"".join(self._queue[place][1] for place in self._pings)
        for place in self._pings:
            self._queue[place] = (None, b"")
        self._pings.clear()
        return pings

    def _read(self, event: Event, frame: bytes) -> tuple[_Held | None, bytes | None]:
        """The held call that the frame is part of, and the frame's data if that has changed."""
        if event.type == "content_block_start" and event.content_block:
            return self._start(self._reply.parts[-1], frame)
        if event.type == "content_block_stop":
            if held := self._held.get(event.index):
                held.stopped = True
                self._settle(held)
            if event.incomplete:
                self._judge.void(event.index)
        elif event.type == "message_start" and event.message and event.message.content:
            # A reply that resumes running code can open with whole calls.
            data = _data(frame)
            gated = gate_content(data, ("message",), event.message, self._reply, self._gate)
            return None, None if gated is data else gated
        elif event.type in _ENDINGS:
            for held in list(self._held.values()):
                self._settle(held)
            self._replace_denied()
            if event.delta and event.delta.stop_reason == "tool_use" and self._judge.none_left:
                return None, patched(_data(frame), {("delta", "stop_reason"): b'"end_turn"'})
        return None, None

    def _start(self, part: Part, frame: bytes) -> tuple[_Held | None, bytes | None]:
        if part.index in self._held:
            self._settle(self._held[part.index])
        self._replace_denied()
        self._judged.discard(part.index)
        held = None
        edits: dict[Path, Edit] = {}
        if part.type == "fallback":
            self._judge.void()
        elif part.type in NAMES_TOOLS:
            edits = references_renamed(_data(frame), ("content_block",), self._gate)
        elif call := part.call:
            name = call.name
            if self._gate.open(call):
                held = self._held[part.index] = _Held(part, call, frame, self._judge.could_deny(call))
            else:
                self._gate.settle(call)
            edits = {("content_block", "name"): encode(call.name)} if call.name != name else {}
        return held, patched(_data(frame), edits) if edits else None

    def _enqueue(self, owner: _Held | None, frame: bytes) -> None:
        if owner and owner.deniable:
            owner.too_large |= (
                self._queued_bytes > MAX_HELD_BYTES or len(owner.part.streamed) > MAX_INPUT_BYTES
            )
            if owner.too_large and owner.part.streamed:
                return
        self._queued_bytes += len(frame)
        if self._queued_bytes > 2 * MAX_HELD_BYTES:
            raise UncheckableReply
        self._queue.append((owner, frame))

    def _settle(self, held: _Held) -> None:
        part, call = held.part, held.call
        del self._held[part.index]
        self._judged.add(part.index)
        call.input = as_given = part.value
        # Clients differ over which counts when the opening frame has an input and deltas follow.
        also = part.opening if part.streamed and part.opening.strip(b"{} ") else b""
        denial = self._gate.settle(call, also=also, too_large=held.too_large)
        if denial is None:
            if call.input != as_given:
                self._replace(held, self._call_frames(held, call.name, call.input))
        elif denial.sealed and call.whole:
            self._denied.append((held, denial))
        else:
            self._replace(held, self._text_frames(held, denial.notice))

    def _replace_denied(self) -> None:
        for held, denial in self._denied:
            if denial.sealed and not self._reply.is_cut_off(held.call):
                self._judge.replace(held.call)
                self._replace(held, self._call_frames(held, BLOCKED_TOOL, denial.sealed))
            else:
                self._replace(held, self._text_frames(held, denial.notice))
        self._denied.clear()

    def _call_frames(self, held: _Held, name: str, arguments: bytes) -> bytes:
        edits: dict[Path, Edit] = {("content_block", "name"): encode(name), ("content_block", "input"): b"{}"}
        delta = {"type": "input_json_delta", "partial_json": arguments.decode(errors="replace")}
        start = self._framing.write("content_block_start", patched(_data(held.start), edits))
        return start + self._frame("content_block_delta", held, delta=delta)

    def _text_frames(self, held: _Held, text: str) -> bytes:
        frames = self._frame("content_block_start", held, content_block={"type": "text", "text": ""})
        frames += self._frame("content_block_delta", held, delta={"type": "text_delta", "text": text})
        return frames if held.stopped else frames + self._frame("content_block_stop", held)

    def _frame(self, kind: str, held: _Held, **fields: object) -> bytes:
        return self._framing.write(kind, encode({"type": kind, "index": held.part.index, **fields}))

    def _replace(self, held: _Held, frames: bytes) -> None:
        """They take the place of the call's first frame."""
        for place, (owner, _) in enumerate(self._queue):
            if owner is held:
                self._queue[place], frames = (None, frames), b""

    def _abandon(self) -> bytes:
        """The held calls will never be whole, so only the pings among them go out."""
        pings = self.release_pings()
        self._judged.update(self._held)
        self._held.clear()
        self._denied.clear()
        self.holding = False
        self._flush()
        return pings

    def _flush(self) -> bytes:
        queue, self._queue, self._queued_bytes, self._pings = self._queue, [], 0, []
        return b"".join(frame for _, frame in queue)


def _data(frame: bytes) -> bytes:
    return read_frame(frame)[1].replace(b"\n", b" ")
