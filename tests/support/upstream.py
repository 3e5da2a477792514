"""An upstream that does exactly what a test scripts, down to the bytes on the socket."""

import contextlib
import json
import select
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def message(*content, stop_reason=None, **fields):
    content = list(content) or [{"type": "text", "text": "Hello."}]
    calls = any(block["type"] == "tool_use" for block in content)
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "claude-opus-5-6",
        "content": content,
        "stop_reason": stop_reason or ("tool_use" if calls else "end_turn"),
        "stop_sequence": None,
        "usage": {"input_tokens": 11, "output_tokens": 7},
        **fields,
    }


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields}, ensure_ascii=False)}\n\n".encode()


def _block_events(index, block):
    if "input" in block:
        whole = json.dumps(block["input"], ensure_ascii=False)
        start = {**block, "input": {}}
        deltas = [
            {"type": "input_json_delta", "partial_json": whole[i : i + 7]} for i in range(0, len(whole), 7)
        ]
    elif block["type"] == "text":
        start, deltas = {**block, "text": ""}, [{"type": "text_delta", "text": block["text"]}]
    elif block["type"] == "thinking":
        start = {**block, "thinking": "", "signature": ""}
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature")]
    else:
        start, deltas = block, []
    yield event("content_block_start", index=index, content_block=start)
    yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
    yield event("content_block_stop", index=index)


def events(reply):
    """A message as the frames of a stream."""
    usage = reply["usage"]
    opening = {**reply, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    ending = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
    return [
        event("message_start", message=opening),
        event("ping"),
        *(frame for index, block in enumerate(reply["content"]) for frame in _block_events(index, block)),
        event("message_delta", delta=ending, usage={"output_tokens": usage["output_tokens"]}),
        event("message_stop"),
    ]


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Peer(BaseHTTPRequestHandler):
    """What a script is given: the `received` request, and ways to answer it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _handle(self):
        self.received = Received(self.command, self.path, self.headers, self._read_body())
        self.server.requests.append(self.received)
        with contextlib.suppress(ConnectionError):
            self.server.script(self)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = do_CONNECT = _handle

    def _read_body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline() or b"0", 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, *ignored):
        pass

    def _head(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body, status=200, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._head(
            status, {"content-type": "application/json", "content-length": len(data), **(headers or {})}
        )
        if self.command != "HEAD":
            self.wfile.write(data)

    def start(self, headers=None):
        self._head(
            200, {"content-type": "text/event-stream", "transfer-encoding": "chunked", **(headers or {})}
        )

    def chunk(self, *chunks):
        for data in filter(None, chunks):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def end(self):
        self.wfile.write(b"0\r\n\r\n")

    def stream(self, chunks, headers=None):
        self.start(headers)
        self.chunk(*chunks)
        self.end()

    def answer(self, reply):
        """A message, streamed if the request asked for that."""
        if b'"stream":true' in self.received.body.replace(b" ", b""):
            self.stream(events(reply))
        else:
            self.reply(reply)

    def hang_up(self):
        self.close_connection = True

    def wait_for_close(self, timeout=15):
        """Whether the proxy closed the connection."""
        self.close_connection = True
        return bool(select.select([self.connection], [], [], timeout)[0])


class ScriptedUpstream(ThreadingHTTPServer):
    """Set `script` to a function of a `Peer`. By default it says hello."""

    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Peer)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        self.requests = []
        self.script = lambda peer: peer.answer(message())

    def handle_error(self, request, client_address):
        pass  # a script that fails shows as a wrong reply

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
