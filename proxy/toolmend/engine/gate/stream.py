"""The gate on a streamed reply: frames in, frames out. Only a call that could be denied is held."""

from __future__ import annotations

from dataclasses import dataclass, field

from toolmend.engine.gate.calls import MAX_INPUT_BYTES, CallJudge
from toolmend.engine.gate.whole import UncheckableReply, blocked_text, gate_content, patched
from toolmend.wire.framing import SSE, Framing
from toolmend.wire.reply import CALLS, Call, Event, decode_event
from toolmend.wire.splice import Edit, Path, encode
from toolmend.wire.sse import read_frame

MAX_HELD_BYTES = 32 * 1024 * 1024

_DELTA = b"event: content_block_delta\n"
_ENDINGS = ("message_delta", "message_stop")


@dataclass(eq=False)
class _Held:
    call: Call
    streamed: bytearray = field(default_factory=bytearray)
    too_large: bool = False


def _start_of_text(call: Call, reason: str, framing: Framing) -> bytes:
    start = {
        "type": "content_block_start",
        "index": call.index,
        "content_block": {"type": "text", "text": ""},
    }
    text = {"type": "text_delta", "text": blocked_text(call, reason)}
    delta = {"type": "content_block_delta", "index": call.index, "delta": text}
    return framing.write("content_block_start", encode(start)) + framing.write(
        "content_block_delta", encode(delta)
    )


def _edited(kind: str, data: bytes, edits: dict[Path, Edit], framing: Framing) -> bytes:
    return framing.write(kind, patched(data.replace(b"\n", b" "), edits))


class StreamGate:
    """It sees whole frames only, so how the stream was cut into chunks cannot matter."""

    def __init__(self, judge: CallJudge, framing: Framing = SSE) -> None:
        self._framing = framing
        self.judge = judge
        self._held: dict[int, _Held] = {}
        # All that has come since a call was first held, in order, with the call that each frame is part of.
        self._queue: list[tuple[_Held | None, bytes]] = []
        self._queued_bytes = 0
        self._pings: list[int] = []  # places in the queue
        self._judged: set[int] = set()

    @property
    def holding(self) -> bool:
        return bool(self._held)

    def feed(self, frame: bytes, as_sse: bytes | None = None) -> bytes:
        """What may go to the client now. Raises `UncheckableReply`."""
        as_sse = as_sse or self._framing.as_sse(frame)
        if not self._held and as_sse.startswith(_DELTA) and b"partial_json" not in as_sse:
            return frame
        name, data = read_frame(as_sse)
        event = decode_event(data) if data else None
        if event is None and (name.startswith((b"content_block", b"message")) or b"tool_use" in data):
            raise UncheckableReply
        kind = (event and event.type) or name.decode(errors="replace")
        if kind == "error":
            self._judged.update(self._held)
            self._held.clear()  # they will never be whole
            return self._flush(keep_calls=False) + frame
        if self._held and (kind == "ping" or not data):
            self._pings.append(len(self._queue))
        owner = None
        if event is not None:
            frame, owner = self._read(kind, event, data, frame)
        if not (self._held or self._queue):
            return frame
        self._enqueue(owner, frame)
        return b"" if self._held else self._flush()

    def release_pings(self) -> bytes:
        """Pings keep their place among the held frames, unless the client has waited long enough."""
        pings = b"".join(self._queue[place][1] for place in self._pings)
        for place in self._pings:
            self._queue[place] = (None, b"")
        self._pings.clear()
        return pings

    def _read(self, kind: str, event: Event, data: bytes, frame: bytes) -> tuple[bytes, _Held | None]:
        if kind == "content_block_delta":
            return frame, self._add_input(event)
        if kind == "content_block_start":
            return frame, self._start(event)
        if kind == "content_block_stop" and event.index in self._held:
            self._settle(event.index, voided=bool(event.incomplete))
        elif kind == "content_block_stop" and event.incomplete:
            self.judge.void(event.index)
        elif kind == "message_start" and event.message and event.message.content:
            # A reply that resumes running code can open with whole calls.
            if edits := gate_content(event.message, self.judge):
                return _edited(
                    kind, data, {("message", *path): edit for path, edit in edits.items()}, self._framing
                ), None
        elif kind in _ENDINGS:
            for index in list(self._held):
                self._settle(index, stopped=False)
            if event.delta and event.delta.stop_reason == "tool_use" and self.judge.none_left:
                return _edited(kind, data, {("delta", "stop_reason"): b'"end_turn"'}, self._framing), None
        return frame, None

    def _start(self, event: Event) -> _Held | None:
        if event.index in self._held:
            self._settle(event.index, stopped=False)
        self._judged.discard(event.index)
        block = event.content_block
        if block and block.type == "fallback":
            self.judge.void()
        elif block and block.type in CALLS:
            call = block.as_call(event.index)
            if self.judge.could_deny(call):
                held = self._held[event.index] = _Held(call)
                return held
            self.judge.judge(call)
        return None

    def _add_input(self, event: Event) -> _Held | None:
        held = self._held.get(event.index)
        piece = event.delta.partial_json if event.delta else ""
        if held is None and piece and event.index in self._judged:
            raise UncheckableReply
        if held and not held.too_large:
            held.streamed += piece.encode()
            held.too_large = len(held.streamed) > MAX_INPUT_BYTES
        return held

    def _enqueue(self, owner: _Held | None, frame: bytes) -> None:
        if owner and self._queued_bytes > MAX_HELD_BYTES:
            owner.too_large = True
        if owner and owner.too_large and owner.streamed:
            return  # it will be denied, so its frames need no room
        self._queued_bytes += len(frame)
        if self._queued_bytes > 2 * MAX_HELD_BYTES:
            raise UncheckableReply
        self._queue.append((owner, frame))

    def _settle(self, index: int, *, voided: bool = False, stopped: bool = True) -> None:
        held = self._held.pop(index)
        call, opening = held.call, held.call.input
        call.input = bytes(held.streamed) or opening
        # Clients differ over which counts when the opening frame has an input and deltas follow.
        also = opening if held.streamed and opening.strip(b"{} ") else b""
        reason = self.judge.judge(call, also=also, too_large=held.too_large)
        self._judged.add(index)
        if voided:
            self.judge.void(index)
        if reason is None:
            return
        text = _start_of_text(call, reason, self._framing)
        if not stopped:
            text += self._framing.write(
                "content_block_stop", encode({"type": "content_block_stop", "index": index})
            )
        for place, (owner, _) in enumerate(self._queue):
            if owner is held:
                self._queue[place], text = (None, text), b""

    def _flush(self, *, keep_calls: bool = True) -> bytes:
        queue, self._queue, self._queued_bytes = self._queue, [], 0
        pings, self._pings = self._pings, []
        return b"".join(frame for _, frame in (queue if keep_calls else [queue[place] for place in pings]))
