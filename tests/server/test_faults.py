"""Upstreams, clients and processes that misbehave, and the limits."""

import contextlib
import gzip
import json
import os
import queue
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
import zlib

import anthropic
import httpx
import psutil
import pytest

from tests.support.proxy import RunningProxy, clean_environment, eventually
from tests.support.services import accepts, free_port
from tests.support.upstream import event, events, message
from toolmend.rules.helpers.examples import call, request, text

FRAMES = events(message(text("Hi."), call()))
STREAMED = request(stream=True)
MEGABYTE = 1024 * 1024


@pytest.fixture(scope="module")
def _impatient(_shared_upstream):
    flags = ["--idle-timeout", 1, "--reply-timeout", 1, "--body-timeout", 1, "--max-in-flight-mb", 2]
    with RunningProxy(_shared_upstream.url, *flags) as proxy:
        yield proxy


@pytest.fixture
def impatient(_impatient, upstream):
    return _impatient


def open_request(proxy, app, body=b"", length=None, path="/v1/messages"):
    """A raw connection that has sent a request's head and `body`. `app` marks its record."""
    connection = socket.create_connection(("127.0.0.1", httpx.URL(proxy.url).port), timeout=15)
    head = f"POST /app/{app}{path} HTTP/1.1\r\nhost: x\r\ncontent-length: {length or len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def record_of(proxy, app):
    (record,) = eventually(lambda: [each for each in proxy.events() if each["app"] == app])
    return record


def reset(peer):
    peer.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    os.close(peer.connection.detach())
    peer.hang_up()


def test_an_upstream_that_refuses_connections():
    with RunningProxy(f"http://127.0.0.1:{free_port()}") as proxy:
        reply = proxy.http.post("/v1/messages", json=request())
        assert (reply.status_code, reply.json()["error"]["type"]) == (502, "api_error")
        assert proxy.record(reply)["outcome"] == "upstream_unreachable"


def test_a_reset_on_a_kept_alive_connection_is_not_retried(proxy, upstream):
    assert proxy.http.post("/v1/messages", json=request()).status_code == 200
    upstream.script = reset
    assert proxy.http.post("/v1/messages", json=request()).status_code == 502
    assert len(upstream.requests) == 2
    upstream.reset()
    assert proxy.http.post("/v1/messages", json=request()).status_code == 200


@pytest.mark.parametrize(
    "garbage", [b"\x00\xffnot http\r\n\r\n", b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"]
)
def test_an_upstream_that_sends_garbage(proxy, upstream, garbage):
    upstream.script = lambda peer: (peer.wfile.write(garbage), peer.hang_up())
    assert proxy.http.post("/v1/messages", json=request()).status_code == 502


def test_events_that_cannot_be_read_still_pass(proxy, upstream):
    odd = [
        b": comment\n\n",
        b"event: future\ndata: {]\n\n",
        b'event: message_delta\ndata: {"type":"message_delta","usage":3}\n\n',
    ]
    upstream.script = lambda peer: peer.stream([*odd, *FRAMES])
    assert proxy.http.post("/v1/messages", json=STREAMED).content == b"".join([*odd, *FRAMES])


def test_an_upstream_that_gzips_its_stream(proxy, upstream):
    packer = zlib.compressobj(wbits=31)
    packed = [*(packer.compress(frame) + packer.flush(zlib.Z_SYNC_FLUSH) for frame in FRAMES), packer.flush()]
    upstream.script = lambda peer: peer.stream(packed, {"content-encoding": "gzip"})
    reply = proxy.http.post("/v1/messages", json=STREAMED)
    assert reply.content == b"".join(FRAMES)
    assert proxy.record(reply)["stop_reason"] == "tool_use"


def test_a_stream_that_ends_early_raises_in_the_sdk(proxy, upstream):
    upstream.script = lambda peer: peer.stream(FRAMES[:-4])
    with (
        pytest.raises(anthropic.APIStatusError, match="broke off"),
        proxy.sdk().messages.stream(**request()) as stream,
    ):
        stream.get_final_message()


def test_a_stream_that_dies_in_mid_event_is_aborted(proxy, upstream):
    upstream.script = lambda peer: peer.stream([*FRAMES[:3], FRAMES[3][:20]])
    with pytest.raises(httpx.TransportError):
        proxy.http.post("/app/mid-event/v1/messages", json=STREAMED)
    record = record_of(proxy, "mid-event")
    assert (record["outcome"], record["usage"]["input_tokens"]) == ("upstream_cut", 11)


def test_the_upstreams_own_error_event_is_the_last_word(proxy, upstream):
    frames = [FRAMES[0], event("error", error={"type": "overloaded_error", "message": "Overloaded"})]
    upstream.script = lambda peer: peer.stream(frames)
    reply = proxy.http.post("/v1/messages", json=STREAMED)
    assert reply.content == b"".join(frames)
    assert (proxy.record(reply)["outcome"], proxy.record(reply)["error_type"]) == (
        "upstream_error",
        "overloaded_error",
    )


def test_an_endless_event_is_cut(proxy, upstream):
    upstream.script = lambda peer: peer.stream([b"data: ", *[b"x" * MEGABYTE] * 34])
    with pytest.raises(httpx.TransportError):
        proxy.http.post("/v1/messages", json=STREAMED)


def test_an_upstream_that_hangs(impatient, upstream):
    upstream.script = lambda peer: peer.wait_for_close()
    reply = impatient.http.post("/v1/messages", json=request())
    assert (reply.status_code, reply.json()["error"]["type"]) == (504, "timeout_error")


def test_pings_keep_a_stream_open_past_the_timeout_and_silence_ends_it(impatient, upstream):
    def script(peer):
        peer.start()
        for _ in range(12):
            peer.chunk(event("ping"))
            select.select([], [], [], 0.1)
        peer.wait_for_close()

    upstream.script = script
    body = impatient.http.post("/v1/messages", json=STREAMED).content
    assert body.startswith(event("ping") * 12 + b"event: error") and b"timeout_error" in body


@pytest.mark.parametrize("after_headers", [False, True])
def test_a_client_that_leaves_closes_the_upstream_and_is_recorded(proxy, upstream, after_headers):
    closed = queue.Queue()

    def script(peer):
        if after_headers:
            peer.start()
            peer.chunk(FRAMES[0])
        closed.put(peer.wait_for_close())

    upstream.script = script
    with open_request(proxy, f"left-{after_headers}", json.dumps(STREAMED).encode()) as connection:
        eventually(lambda: connection.recv(9999) if after_headers else upstream.requests)
    assert closed.get(timeout=20)
    record = record_of(proxy, f"left-{after_headers}")
    assert (record["outcome"], record["status"]) == ("client_left", 200 if after_headers else 499)


@pytest.mark.parametrize("route", ["messages", "files"])
def test_a_client_that_leaves_while_sending(proxy, route):
    with open_request(proxy, f"half-{route}", b"{", length=100, path=f"/v1/{route}"):
        proxy.http.get("/v1/models")  # so that the first request has begun
    assert record_of(proxy, f"half-{route}")["outcome"] == "client_left"


def test_a_client_that_does_not_read_holds_the_upstream_back(proxy, upstream):
    stalled_at = queue.Queue()

    def script(peer):
        peer.start()
        peer.connection.settimeout(1)
        sent = 0
        with contextlib.suppress(TimeoutError):
            while sent < 200 * MEGABYTE:
                peer.chunk(b": " + b"x" * 65532 + b"\n\n")
                sent += 65536
        stalled_at.put(sent)
        peer.hang_up()

    upstream.script = script
    with open_request(proxy, "slow-reader", json.dumps(STREAMED).encode()):
        assert stalled_at.get(timeout=30) < 64 * MEGABYTE  # the kernel's buffers


def test_a_client_that_sends_too_slowly(impatient):
    with open_request(impatient, "slow-sender", b"{", length=100) as connection:
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_a_client_that_never_finishes_its_headers(impatient):
    with socket.create_connection(("127.0.0.1", httpx.URL(impatient.url).port), timeout=15) as connection:
        connection.sendall(b"POST /v1/messages HTTP/1.1\r\nhost: x")
        assert connection.recv(12) == b""


@pytest.mark.parametrize(("path", "limit"), [("/v1/messages", 128), ("/v1/messages/batches", 256)])
def test_a_body_past_the_limit_is_refused_unread(proxy, path, limit):
    with open_request(proxy, "huge", length=limit * MEGABYTE + 1, path=path) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_gzip_bomb(proxy):
    bomb = gzip.compress(b" " * 8 * MEGABYTE) * 500
    reply = proxy.http.post("/v1/messages", content=bomb, headers={"content-encoding": "gzip"})
    assert (reply.status_code, reply.json()["error"]["type"]) == (413, "request_too_large")


def test_deep_nesting(proxy):
    reply = proxy.http.post(
        "/v1/messages", content=b'{"messages":[],"x":' + b"[" * 200_000 + b"]" * 200_000 + b"}"
    )
    assert reply.status_code == 400 and "nested" in reply.json()["error"]["message"]


@pytest.mark.parametrize("depth", [500, *range(960, 1001, 4), 5000])
def test_nesting_is_either_read_or_refused(proxy, depth):
    deep = b'{"a":' * depth + b"1" + b"}" * depth
    call = b'{"role":"assistant","content":[{"type":"tool_use","id":"a.b","name":"n","input":%s}]}' % deep
    answer = b'{"role":"user","content":[{"type":"tool_result","tool_use_id":"a.b","content":%s}]}' % deep
    reply = proxy.http.post("/v1/messages", content=b'{"model":"m","messages":[%s,%s]}' % (call, answer))
    if reply.status_code == 400 and depth > 500:
        assert "nested" in reply.json()["error"]["message"]
    else:
        assert (reply.status_code, "invalid-id=fix" in reply.headers["toolmend-findings"]) == (200, True)


def test_bytes_in_flight_are_limited_and_given_back(impatient):
    def status(megabytes):
        return impatient.http.post(
            "/v1/messages", json=request(system="x" * int(megabytes * MEGABYTE))
        ).status_code

    assert [status(1.5), status(3), status(1.5), status(1.5)] == [200, 413, 200, 200]


def test_traffic_flows_while_nobody_reads_stdout(upstream, tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "toolmend", "serve", "--upstream", upstream.url, "--port", str(port)]
    command += ["--admin-port", "0", "--audit", str(tmp_path / "audit.db")]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, env=clean_environment()) as process,
        httpx.Client() as http,
    ):
        try:
            eventually(lambda: accepts(port))
            for _ in range(250):  # several times what a pipe holds
                assert http.post(f"http://127.0.0.1:{port}/v1/messages", json=request()).status_code == 200
        finally:
            process.terminate()
        assert process.stdout.read().count(b'"event":"exchange"') == 250


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_fails_readiness_and_lets_streams_finish(upstream, workers):
    release = threading.Event()

    def script(peer):
        peer.start()
        peer.chunk(FRAMES[0])
        release.wait(20)
        peer.chunk(*FRAMES[1:])
        peer.end()

    def ready(proxy):
        with contextlib.suppress(httpx.TransportError):  # a worker with no streams exits at once
            return httpx.get(f"{proxy.admin_url}/readyz").status_code

    upstream.script = script
    with RunningProxy(upstream.url, "--workers", workers, "--grace-period", 30) as proxy:
        with proxy.http.stream("POST", "/v1/messages", json=STREAMED) as reply:
            proxy.process.send_signal(signal.SIGTERM)
            eventually(lambda: ready(proxy) == 503)
            release.set()
            assert reply.read() == b"".join(FRAMES)
        assert proxy.process.wait(20) == 0
        assert [record["outcome"] for record in proxy.events()] == ["ok"]


def test_a_stream_that_outlasts_the_grace_period_ends_in_an_error(upstream):
    upstream.script = lambda peer: (peer.start(), peer.chunk(FRAMES[0]), peer.wait_for_close())
    with RunningProxy(upstream.url, "--grace-period", 0.1) as proxy:
        with proxy.http.stream("POST", "/v1/messages", json=STREAMED) as reply:
            proxy.process.send_signal(signal.SIGTERM)
            assert b"shutting down" in reply.read()
        assert proxy.process.wait(20) == 0
        assert [record["outcome"] for record in proxy.events()] == ["shutdown"]


def test_a_worker_that_dies_is_replaced_with_the_last_good_policy(upstream, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text("version: 1\nmodels: {deny: [old]}")
    with RunningProxy(upstream.url, "--workers", 2, "--policy", policy) as proxy:

        def workers():
            with contextlib.suppress(psutil.Error):
                children = psutil.Process(proxy.process.pid).children()
                return {child for child in children if "spawn_main" in " ".join(child.cmdline())}
            return set()

        first = eventually(lambda: len(found := workers()) == 2 and found)
        policy.write_text("version: [")
        for worker in first:
            worker.kill()
        eventually(lambda: len(workers() - first) == 2)
        for model, status in (("new", 200), ("old", 403)):
            reply = httpx.post(f"{proxy.url}/v1/messages", json={**request(), "model": model}, timeout=30)
            assert reply.status_code == status
        assert len(eventually(lambda: proxy.events("worker_died")[1:])) == 1
