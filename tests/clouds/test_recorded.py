"""Real exchanges with Bedrock and Vertex."""

import base64
import json

from tests.support.reference_data import needs_reference_data, recorded_on_clouds


def is_messages(row):
    is_model_call = row["platform"] in ("bedrock-invoke", "vertex") and "count-tokens" not in row["path"]
    return is_model_call and "messages" in json.loads(row["request"])


@needs_reference_data
def test_recorded_traffic_crosses_byte_for_byte_and_is_recorded(proxy, upstream):
    replies = []
    for row in recorded_on_clouds():
        answer, sent = base64.b64decode(row["response_base64"]), row["request"].encode()
        upstream.script = lambda peer, a=answer, r=row: peer.reply(
            a, r["status"], {"content-type": r["content_type"]}
        )
        reply = proxy.http.request(row["method"], row["path"], content=sent)
        if row["status"] == 200:
            received = upstream.requests[-1]
            assert (received.target, received.body, reply.content) == (row["path"], sent, answer), row[
                "source"
            ]
            replies += [(row, reply)] if is_messages(row) else []
    proxy.record(replies[-1][1])
    records = {each["request_id"]: each for each in proxy.events()}
    described = [(row, records[reply.headers["toolmend-request-id"]]) for row, reply in replies]
    for row, record in described:
        assert record["platform"] == row["platform"].partition("-")[0], row["source"]
        assert record["model"].startswith("claude-") and record["usage"]["output_tokens"], row["source"]
        assert bool(record["tool_calls"]) == (record["stop_reason"] == "tool_use"), row["source"]
    assert len(described) >= 35 and any(record["tool_calls"] for _, record in described)
