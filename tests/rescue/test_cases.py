"""Requests rebuilt, with invented content, from public bug reports. `expect` is model-labelled."""

import json
from pathlib import Path

import pytest

from tests.support import files
from toolmend.rules.api_errors import kind_of_error
from toolmend.rules.catalogue import CATALOGUE

CASES = list(
    map(json.loads, (Path(__file__).parents[1] / "data/rescue-cases.jsonl").read_text().splitlines())
)
EXPLAINED_AS = {
    "too-much-media": "too-much-media",
    "request-too-large": "request-too-large",
    "prompt-too-long": "prompt-too-long",
    "thinking-signature-bad": "thinking-signature",
    "prefill-unsupported": "prefill",
    "forced-choice-with-thinking": "forced-tool-choice",
}


def cases(expect):
    return pytest.mark.parametrize(
        "case", [c for c in CASES if c["expect"] == expect], ids=lambda c: c["name"]
    )


def body_of(case):
    """A large case is stored as a recipe: what fills its `@FILL@`, and how often its last exchange comes."""
    recipe, request = case.get("generate", {}), case["request"]
    *earlier, last = messages = request["messages"]
    again = (
        json.loads(json.dumps([earlier[-1], last]).replace("toolu_01A", f"toolu_r{number}"))
        for number in range(1, recipe.get("repeat", 1))
    )
    body = json.dumps({**request, "messages": [*messages, *(each for pair in again for each in pair)]})
    match recipe:
        case {"noise_png": size}:
            body = body.replace("@FILL@", files.b64(files.noise(*size)))
        case {"pdf_pages": pages}:
            body = body.replace("@FILL@", files.b64(files.pdf(pages)))
        case {"text": {"unit": unit, "times": times}}:
            body = body.replace("@FILL@", unit * times)
    return body.encode()


@cases("repair")
def test_the_api_refuses_it_and_the_client_gets_a_200(case, gateway, api):
    body = body_of(case)
    reply = gateway.http.post("/v1/messages", content=body)
    assert reply.status_code == 200, reply.text
    assert "=fix" in reply.headers["toolmend-findings"]
    assert gateway.record(reply)["attempts"] == len(api.received) <= 2
    if api.received[0].body != body:  # or the stand-in has refused it already
        assert gateway.http.post(f"{api.url}/v1/messages", content=body).status_code == 400


@cases("explain")
def test_the_error_reaches_the_client_and_gets_its_kind(case, gateway, api):
    body = body_of(case)
    if case["kind"] == "thinking-signature-bad":  # only the account that signed it could tell
        api.foreign_signatures.add(case["request"]["messages"][1]["content"][0]["signature"])
    reply = gateway.http.post("/v1/messages", content=body)
    assert reply.status_code == (413 if case["kind"] == "request-too-large" else 400)
    assert [each.body == body for each in api.received] == [True]
    assert "toolmend" not in reply.text
    assert gateway.record(reply)["error_kind"] == EXPLAINED_AS[case["kind"]]


@cases("leave")
def test_it_crosses_unchanged(case, gateway, api):
    body = body_of(case)
    reply = gateway.http.post("/v1/messages", content=body)
    assert reply.status_code == 200, reply.text
    assert [each.body == body for each in api.received] == [True]


def test_each_reported_wording_has_a_kind_with_a_cure():
    kinds = {case["name"]: kind_of_error(case["api_error"], None) for case in CASES if case["api_error"]}
    assert [name for name, kind in kinds.items() if kind == "unknown" or not CATALOGUE[kind].cure] == []


def test_no_case_is_missing():
    assert len(CASES) == 66
    assert {case["expect"] for case in CASES} == {"repair", "explain", "leave"}
