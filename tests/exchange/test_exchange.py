"""The order and outcomes of the phases, with respx for an upstream."""

import asyncio
import json

import httpx
import pytest

import toolmend
from tests.support.in_process import UPSTREAM, InProcess
from tests.support.policies import CALL_RULES, call, policy, request, result, tool, turn
from tests.support.upstream import message

BROKEN = request(turn("assistant", call("look")), turn("user", "Here:", result("Seen.")))


def test_a_valid_request_and_its_reply_cross_unchanged(capfd):
    body = b'{ "model":"claude-opus-5", "x": 1.10, "messages":[{"role":"user","content":"Hi"}] }'
    answer = json.dumps(message(), indent=1).encode()
    with InProcess(capfd, upstream=f"{UPSTREAM}/prefix") as proxy:
        proxy.routes.post("/prefix/v1/messages", params={"beta": "true"}).respond(content=answer)
        reply = proxy.send("/app/shop/v1/messages?beta=true", content=body)
    assert (proxy.forwarded.content, reply.content) == (body, answer)
    (record,) = proxy.records
    assert (record["app"], record["outcome"], record["attempts"], record["platform"]) == (
        "shop",
        "ok",
        1,
        "anthropic",
    )


def test_a_transport_can_read_the_content_and_send_it_again():
    bodies = []

    class Retrying(httpx.AsyncBaseTransport):
        async def handle_async_request(self, request):
            bodies.append(request.content)
            bodies.extend([b"".join([part async for part in request.stream]) for _ in range(2)])
            return httpx.Response(200, json=message())

    async def post():
        app = toolmend.create_app(upstream=UPSTREAM, audit=False, transport=Retrying())
        async with app.lifespan(), httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            return await client.post("http://proxy/v1/messages", content=json.dumps(BROKEN))

    assert asyncio.run(post()).status_code == 200
    assert bodies == [toolmend.review(BROKEN).body] * 3


def test_a_repair_is_forwarded_with_its_own_length(capfd):
    with InProcess(capfd) as proxy:
        proxy.routes.post().respond(json=message())
        reply = proxy.send("/v1/messages", json=BROKEN)
    sent = proxy.forwarded
    assert json.loads(sent.content)["messages"][-1] == turn("user", result("Seen."), "Here:")
    assert int(sent.headers["content-length"]) == len(sent.content)
    assert reply.headers["toolmend-findings"] == "result-not-first=fix"


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"unknown_keys": "reject", "teams": {"a": {"keys": ["sha256:" + "0" * 64]}}}, 401),
        ({"routes": {"deny": ["/v1/messages"]}}, 403),
        ({"limits": {"requests_per_minute": 0}}, 429),
        ({"models": {"deny": ["claude-*"]}}, 403),
        ({"mode": "reject"}, 400),
    ],
)
def test_a_refusal_in_any_phase_sends_nothing_and_leaves_a_record(capfd, keys, status):
    with InProcess(capfd, policy=policy(**keys)) as proxy:
        reply = proxy.send("/v1/messages", json=BROKEN)
    assert reply.status_code == status and reply.json()["error"]["message"].startswith("toolmend: ")
    assert not proxy.routes.calls
    assert [(each["status"], each["outcome"]) for each in proxy.records] == [(status, "refused")]


@pytest.mark.parametrize(
    ("error", "status", "outcome"),
    [
        (httpx.ConnectError, 502, "upstream_unreachable"),
        (httpx.ReadError, 502, "upstream_unreachable"),
        (httpx.ConnectTimeout, 504, "upstream_timeout"),
        (httpx.ReadTimeout, 504, "upstream_timeout"),
        (ZeroDivisionError, 500, "internal_error"),
    ],
)
def test_a_transport_that_fails_is_tried_once_and_never_quoted(capfd, error, status, outcome):
    with InProcess(capfd) as proxy:
        route = proxy.routes.post().mock(side_effect=lambda sent: fail(error("x-api-key: hunter2")))
        reply = proxy.send("/v1/messages", json=request())
    assert (reply.status_code, proxy.records[0]["outcome"]) == (status, outcome)
    assert route.call_count <= 1 and "hunter2" not in reply.text + json.dumps(proxy.records)


def fail(error):
    raise error


def test_one_callers_cookie_never_goes_out_with_anothers_request(capfd):
    with InProcess(capfd) as proxy:
        proxy.routes.post().respond(json=message(), headers={"set-cookie": "who=first"})
        assert proxy.send("/v1/messages", json=request()).headers["set-cookie"] == "who=first"
        proxy.send("/v1/messages", json=request())
    assert "cookie" not in proxy.forwarded.headers


def test_the_gate_judges_a_reply_from_any_transport(capfd):
    with InProcess(capfd, policy=policy(tools=CALL_RULES)) as proxy:
        proxy.routes.post().respond(json=message(call("bash", command="rm -rf /")))
        reply = proxy.send("/v1/messages", json=request(tools=[tool("bash")])).json()
    assert (reply["stop_reason"], [block["type"] for block in reply["content"]]) == ("end_turn", ["text"])
    assert proxy.records[0]["tool_calls"][0]["denied"]


def test_with_no_audit_store_nothing_is_written(capfd, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with InProcess(capfd) as proxy:
        proxy.routes.get("/v1/models").respond(json={"data": []})
        assert proxy.send("/v1/models", "GET").json() == {"data": []}
    assert proxy.records and not list(tmp_path.iterdir())
