"""Thinking, server results, citations and the other faults that reach beyond one block."""

import json

import pytest

import toolmend
from tests.engine.test_repair import FALLBACK, FOUND, THINKING, THREAD, repaired, searching
from tests.support.policies import policy
from toolmend.engine.repair import wording
from toolmend.rules.helpers.examples import (
    MARKER,
    SEARCH_CALL,
    WEB_SEARCH,
    assistant,
    call,
    request,
    result,
    system,
    text,
    user,
)
from toolmend.testing.validation import refusal

UNSIGNED = {"type": "thinking", "thinking": "Hm."}
ENDED = wording.REPLY_ENDED
CLOSED = {**FOUND, "content": {"type": "web_search_tool_result_error", "error_code": "unavailable"}}
LISTING = {"type": "mcp_tool_listing", "mcp_server_name": "crm", "tools": []}
STATE = {"type": "browser_state", "tabs": []}
TABS = call(name="list_tabs", input={}, toolset_name="browser")
TAB_LIST = result(content=[STATE], toolset_name="browser")
BROWSING = [{"type": "browser_toolset_20260801"}, WEB_SEARCH]
PAGE = {"type": "search_result", "source": "s", "title": "t", "content": [text("Rope.")]}
GO = user("Go on.")


def marked(block):
    return {**block, "cache_control": MARKER}


def found(url):
    return {**FOUND, "content": [{"type": "web_search_result", "url": url, "encrypted_content": "eA=="}]}


def cites(*sources):
    return text(
        "So.",
        citations=[
            {"type": "search_result_location", "search_result_index": source}
            if isinstance(source, int)
            else {"type": "web_search_result_location", "url": source}
            for source in sources
        ],
    )


REPAIRS = {
    "unsigned thinking beside signed": (
        [assistant(THINKING, UNSIGNED, "Hi."), GO],
        [assistant(THINKING, "Hi."), GO],
    ),
    "unsigned thinking alone": ([assistant(UNSIGNED), GO], [assistant(ENDED), GO]),
    "unsigned thinking that ends the request": ([assistant(UNSIGNED)], []),
    "unsigned thinking that hid the last": (
        [assistant(THINKING, UNSIGNED), GO],
        [assistant(THINKING, ENDED), GO],
    ),
    "unsigned thinking with a marker": (
        [assistant("Hi.", marked(UNSIGNED)), GO],
        [assistant(marked(text("Hi."))), GO],
    ),
    "thinking after a call": (
        [assistant(call(), THINKING), user(result())],
        [assistant(call(), THINKING, ENDED), user(result())],
    ),
    "thinking that a closer follows": (
        [assistant(SEARCH_CALL, THINKING), GO],
        [assistant(SEARCH_CALL, THINKING, CLOSED), GO],
    ),
    "a split before a client call": (
        [assistant(THINKING, SEARCH_CALL), user("Note."), assistant(FOUND, call()), user(result())],
        [assistant(THINKING, SEARCH_CALL), assistant(FOUND, call()), user(result(), "Note.")],
    ),
    "a split by a system message": (
        [assistant(SEARCH_CALL), system("S."), assistant(FOUND), assistant("Hi."), GO],
        [assistant(SEARCH_CALL), assistant(FOUND), assistant("Hi."), GO, system("S.")],
    ),
    "a split at the end": (
        [assistant(SEARCH_CALL), user("Note."), assistant(FOUND, "Hi.")],
        [assistant(SEARCH_CALL), assistant(FOUND, "Hi."), user("Note.")],
    ),
    "a server result that was filtered out": (
        [assistant(SEARCH_CALL, call()), user(result()), assistant("Hi."), GO],
        [assistant(SEARCH_CALL, call()), user(result()), assistant("Hi.", CLOSED), GO],
    ),
    "text beside a tab list while a call is pending": (
        [assistant(SEARCH_CALL, TABS), user(TAB_LIST, "Be brief.")],
        [assistant(SEARCH_CALL, CLOSED, TABS), user(TAB_LIST, "Be brief.")],
    ),
    "a marker beside a fallback": (
        [assistant(FALLBACK, marked(THINKING), "Hi."), GO],
        [assistant(FALLBACK, THINKING, marked(text("Hi."))), GO],
    ),
    "a marker on empty text beside a listing": (
        [assistant(LISTING, marked(text("")), "Hi."), GO],
        [assistant(LISTING, marked(text("Hi."))), GO],
    ),
    "a marker on a fallback": (
        [assistant("Hi.", marked(FALLBACK), "So."), GO],
        [assistant(marked(text("Hi.")), FALLBACK, "So."), GO],
    ),
    "no text before thinking": (
        [assistant({"type": "text"}, THINKING, "Hi."), GO],
        [assistant(" ", THINKING, "Hi."), GO],
    ),
    "text under another key": (
        [user({"type": "text", "content": "Hi."}, {"type": "text", "text": 7})],
        [user("Hi.", "7")],
    ),
    "words on a call": (
        [assistant(call(text="Let me look.")), user(result())],
        [assistant("Let me look.", call()), user(result())],
    ),
    "one of two citations": (
        [assistant(SEARCH_CALL, found("a"), cites("gone", "a")), GO],
        [assistant(SEARCH_CALL, found("a"), cites("a")), GO],
    ),
    "a citation past the last search result": (
        [user(PAGE), assistant(cites(0), cites(1)), GO],
        [user(PAGE), assistant(cites(0), "So."), GO],
    ),
}


@pytest.mark.parametrize("name", REPAIRS)
def test_repair(name):
    given, wanted = REPAIRS[name]
    assert refusal(searching(*given))
    assert repaired(searching(*given)) == wanted


@pytest.mark.parametrize(
    "body",
    [
        {"model": "m", "thread": THREAD, "messages": [assistant(FOUND, cites("a")), GO]},
        searching(assistant({"type": "future_tool_result", "tool_use_id": "x"}), GO),
        searching(assistant({"type": "compaction", "content": "So far."}, cites("a")), GO),
        searching(assistant(SEARCH_CALL, call()), user(result()), assistant(FALLBACK, "Hi."), GO),
        searching(assistant("Looking. ", SEARCH_CALL, FOUND, "Next, ")),
        request(assistant("So "), resumption={"type": "enabled", "token": "t"}),
    ],
)
def test_what_only_looks_broken_passes(body):
    review = toolmend.review(body)
    assert not (review.changed or review.refusal or review._crashes)


def test_a_server_result_with_no_call_follows_the_next_results_as_a_document():
    lone = {"type": "mcp_tool_result", "tool_use_id": "m", "content": [text("12 units")], "is_error": True}
    said, answer = repaired(request(assistant(marked(lone), call()), user(result(), "More.")))
    real, document, more = answer["content"]
    assert (said, real, more) == (assistant(call()), result(), text("More."))
    assert (document["title"], document["source"]["data"]) == (
        "Tool output from mcp (call m, error)",
        "12 units",
    )
    assert document["cache_control"] == MARKER


def test_a_web_search_with_no_call_stays_readable_and_citable():
    restored, kept, cited = repaired(searching(assistant(found("a"), cites("a")), GO))[0]["content"]
    assert (restored["name"], restored["input"]) == ("web_search", {})
    assert (kept, cited) == ({**found("a"), "tool_use_id": restored["id"]}, cites("a"))


def test_a_call_that_had_to_be_closed_still_gets_its_real_result():
    start = assistant(SEARCH_CALL, TABS), user(TAB_LIST, "Be brief.")
    whole = repaired(request(*start, assistant(found("a"), "Hi."), GO, tools=BROWSING))
    assert whole[:2] == repaired(request(*start, tools=BROWSING))
    assert whole[2]["content"][1]["content"] == found("a")["content"]


@pytest.mark.parametrize(
    "results",
    [
        [result(content="timeout", is_error=True, toolset_name="browser"), TAB_LIST],
        [{**TAB_LIST, "content": [text("timeout"), STATE]}],
    ],
)
def test_a_tab_list_stands_alone(results):
    kept, document = repaired(request(assistant(TABS), user(*results), tools=BROWSING))[1]["content"]
    assert (kept, document["source"]["data"]) == (TAB_LIST, "timeout")


def test_a_foreign_block_is_translated_when_its_error_merges_into_a_success():
    link = {"type": "resource_link", "uri": "notes://1", "name": "note"}
    body = request(assistant(call()), user(result(), result(content=[link], is_error=True)))
    assert "notes://1" in repaired(body)[1]["content"][0]["content"][1]["source"]["data"]


def test_a_citation_goes_when_its_source_becomes_a_document():
    assert repaired(request(user(result("gone", [PAGE])), assistant(cites(0)), GO))[1] == assistant("So.")


def test_white_space_between_cited_texts_outlasts_the_citations():
    said = repaired(request(assistant(cites("a"), "\n\n", cites("b")), GO))[0]
    assert [block["text"] for block in said["content"]] == ["So.", "\n\n", "So."]


def test_a_prefill_is_trimmed_also_where_a_repair_uncovers_its_end():
    assert repaired(request(assistant("So: ", ""), model="claude-haiku-4-5")) == [assistant("So:")]


@pytest.mark.parametrize("resumption", [{"type": "enabled"}, {"type": "enabled", "token": None}])
def test_only_a_token_resumes_a_turn(resumption):
    assert repaired(request(assistant(call()), resumption=resumption))[1]["content"][0]["is_error"]


def test_an_output_format_counts_towards_the_strict_totals():
    schema = {"type": "object", "additionalProperties": False, "properties": {f"p{n}": {} for n in range(15)}}
    body = request(tools=[{"name": "a", "description": "Do.", "strict": True, "input_schema": schema}])
    assert toolmend.review(body).findings == [] and refusal(body) is None
    body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
    assert "this has 30" in toolmend.review(body).findings[0].problem
    assert "too many optional parameters (30)" in refusal(body)


def test_drop_block_reaches_each_fallback_that_does_not_inherit_it():
    binding = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    settings = (
        {"thinking": {"type": "adaptive"}},
        {"thinking": None},
        {},
        {"thinking": {"type": "disabled"}},
    )
    fallbacks = [{"model": "claude-sonnet-5-6", **each} for each in settings]

    def forwarded(model):
        review = toolmend.review(
            request(model=model, fallbacks=fallbacks), policy(thinking_mismatch="drop_block")
        )
        return [each.get("thinking") for each in json.loads(review.body)["fallbacks"]]

    assert forwarded("claude-opus-5-6") == [binding, binding, None, {"type": "disabled"}]
    assert forwarded("claude-opus-4-6") == [binding, binding, binding, {"type": "disabled"}]
