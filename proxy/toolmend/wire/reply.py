"""What a reply said, read from a whole message or from its events one by one."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Raw

from toolmend.wire.blocks import ABSENT, SERVER_CALLS, THINKING
from toolmend.wire.request import replace_lone_surrogates
from toolmend.wire.sse import MAX_EVENT_BYTES, Framer, read_frame

CALLS = frozenset({"tool_use", *SERVER_CALLS})

_DELTA = b"event: content_block_delta\n"


class Call(msgspec.Struct, eq=False):
    index: int
    type: str
    id: str
    name: str
    toolset: str | None
    input: bytes  # JSON text; invalid if the reply was cut off inside it
    whole: bool = True
    denied: bool = False  # the policy kept it from the client
    server: str | None = None  # the MCP server that ran it


class ReplyBlock(msgspec.Struct):
    type: str = ""
    id: Any = None
    name: Any = None
    toolset_name: Any = None
    server_name: Any = None
    input: Raw = ABSENT
    signature: Any = None
    data: Any = None

    def as_call(self, index: int) -> Call:
        toolset = self.toolset_name if isinstance(self.toolset_name, str) else None
        server = self.server_name if isinstance(self.server_name, str) else None
        return Call(index, self.type, str(self.id), str(self.name), toolset, bytes(self.input), server=server)


class ReplyMessage(msgspec.Struct):
    id: str | None = None
    model: str | None = None
    content: list[ReplyBlock] = []
    stop_reason: str | None = None
    usage: dict[str, Any] | None = None
    error: Any = None
    incomplete_content: list[ReplyBlock] | None = None


class _Delta(msgspec.Struct):
    partial_json: str = ""
    signature: str = ""
    stop_reason: str | None = None


class Event(msgspec.Struct):
    type: str = ""
    index: int = 0
    message: ReplyMessage | None = None
    content_block: ReplyBlock | None = None
    delta: _Delta | None = None
    usage: dict[str, Any] | None = None
    incomplete: bool | None = None
    error: Any = None


_MESSAGE = msgspec.json.Decoder(ReplyMessage)
_EVENT = msgspec.json.Decoder(Event)


def _decode(decoder: msgspec.json.Decoder[Any], data: bytes) -> Any:
    """None for what we cannot read: a reply is relayed whether or not we understand it."""
    try:
        try:
            return decoder.decode(data)
        except msgspec.DecodeError:
            return decoder.decode(replace_lone_surrogates(data)[0])
    except (ValueError, RecursionError):
        return None


def decode_message(body: bytes) -> ReplyMessage | None:
    message: ReplyMessage | None = _decode(_MESSAGE, body)
    return message


def decode_event(data: bytes) -> Event | None:
    event: Event | None = _decode(_EVENT, data)
    return event


class Reply:
    def __init__(self) -> None:
        self.id: str | None = None
        self.model: str | None = None
        self.stop_reason: str | None = None
        self.usage: dict[str, Any] = {}
        self.calls: list[Call] = []
        self.signatures: list[str] = []  # one for each thinking block
        self.error: dict[str, Any] | None = None
        self.ended = False  # by `message_stop` or by the upstream's own `error`
        # What a cut stream produced, since it reports no final usage.
        self.deltas = self.delta_bytes = 0
        # The calls and thinking blocks being streamed, with their input or signature so far.
        self._open: dict[int, tuple[Call | None, bytearray]] = {}

    @classmethod
    def of(cls, body: bytes) -> Reply:
        """A whole reply, plain or streamed."""
        reply = cls()
        if body.lstrip().startswith(b"{"):
            reply.read_message(body)
        else:
            for frame in Framer(len(body)).feed(body):
                reply.read_event(frame)
        return reply

    def read_message(self, body: bytes) -> None:
        if (message := _decode(_MESSAGE, body)) is not None:
            self._start(message)
            self._fail(message.error)

    def read_event(self, frame: bytes) -> None:
        if frame.startswith(_DELTA):
            self.deltas += 1
            self.delta_bytes += len(frame)
            if not self._open or b'{"type":"thinking_delta"' in frame:
                return
        name, data = read_frame(frame)
        event: Event | None = _decode(_EVENT, data) if data else None
        if name in (b"message_stop", b"error"):
            self.ended = True
        if event is None:
            return
        if event.type == "content_block_delta":
            if event.delta and event.index in self._open:
                streamed = self._open[event.index][1]
                if len(streamed) < MAX_EVENT_BYTES:
                    streamed += (event.delta.partial_json or event.delta.signature).encode()
        elif event.type == "content_block_start" and event.content_block:
            self._open_block(event.index, event.content_block)
        elif event.type == "content_block_stop":
            self._close_block(event.index, voided=bool(event.incomplete))
        elif event.type == "message_start" and event.message:
            self._start(event.message)
        elif event.type == "message_delta":
            # Counts are cumulative, and a null means "no news".
            self.usage.update((key, value) for key, value in (event.usage or {}).items() if value is not None)
            self.stop_reason = (event.delta and event.delta.stop_reason) or self.stop_reason
        elif event.type == "message_stop":
            self.ended = True
        elif event.type == "error":
            self._fail(event.error)

    def _start(self, message: ReplyMessage) -> None:
        self.id, self.model, self.stop_reason = message.id, message.model, message.stop_reason
        self.usage = message.usage or {}
        for index, block in enumerate(message.content):
            self._open_block(index, block)
            self._close_block(index, voided=False)

    def _fail(self, error: object) -> None:
        if isinstance(error, dict):
            self.error = error
            self.ended = True

    def _open_block(self, index: int, block: ReplyBlock) -> None:
        if block.type in CALLS:
            call = block.as_call(index)
            call.whole = False
            self.calls.append(call)
            self._open[index] = (call, bytearray())
        elif block.type in THINKING:
            self._open[index] = (None, bytearray(str(block.signature or block.data or "").encode()))

    def _close_block(self, index: int, *, voided: bool) -> None:
        if index not in self._open:
            return
        call, streamed = self._open.pop(index)
        if call is None:
            self.signatures += [] if voided else [streamed.decode()]
        elif voided:
            self.calls.remove(call)
        else:
            call.input, call.whole = bytes(streamed) or call.input, True
