import pytest

from tests.support.advice import advice
from toolmend.rules.helpers import examples as ex

THOUGHT = {"type": "thinking", "thinking": "", "signature": "EqQB"}
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    f()\nKeyError: 3\n'


def paths(rule, *messages, **fields):
    return [finding.path for finding in advice(ex.request(*messages, **fields), rule)]


def answered(content, **fields):
    return ex.assistant(ex.call()), ex.user(ex.result(content=content, **fields))


FAILURES = [
    TRACEBACK,
    f"loading\n{TRACEBACK}",
    [ex.text("Error: city not found")],
    "TypeError: x is not a function\n    at run (/app/a.js:3:9)",
    'Exception in thread "main" java.lang.NullPointerException',
    "panic: nil map\n\ngoroutine 1 [running]:",
    "requests.exceptions.HTTPError: 503",
    "Error executing tool get_weather: timeout",
    "ERROR: 404 not found",
    "Failed to connect to the database.",
    "Erro: cidade desconhecida",
    "Error al consultar el tiempo",
    '{"error": "rate limited", "retry_in": 3}',
    '{"success": false, "error": {"code": 5}}',
    '{"status": "error", "message": "no"}',
]
ANSWERS = [
    "No errors found.",
    "Error rate: 0.2%",
    "error: 0.03",
    "Error: none",
    "Errors are values in Go.",
    "Permission denied errors are covered in chapter 4.",
    "class ParseError(Exception):\n    pass",
    "a.py:3: ValueError: bad",
    f"10:00 started\n{TRACEBACK}10:01 recovered\n10:02 done",
    "ERROR: a\nERROR: b\nERROR: c",
    '{"error": null, "rows": []}',
    '{"id": 4, "status": "error", "error": "the job ran out of memory"}',
    [],
]


def test_unflagged_error():
    assert [each for each in FAILURES if not paths("unflagged-error", *answered(each))] == []
    assert [each for each in ANSWERS if paths("unflagged-error", *answered(each))] == []


@pytest.mark.parametrize("flag", [{"is_error": True}, {"status": "failed"}, {"status": "running"}])
def test_a_flagged_error_draws_nothing(flag):
    assert paths("unflagged-error", *answered(TRACEBACK, **flag)) == []


def test_an_error_is_reported_once_and_not_quoted():
    [finding] = advice(ex.request(*answered(TRACEBACK, is_error=False)))
    assert finding.path == "messages.2.content.0" and "KeyError" not in finding.message
    assert paths("unflagged-error", *answered(TRACEBACK), ex.assistant("Sorry."), ex.user("Again.")) == []


def test_unsigned_thinking():
    for signature in ({}, {"signature": ""}, {"signature": None}):
        turn = ex.assistant({"type": "thinking", "thinking": "Hm.", **signature}, "Hi.")
        assert paths("unsigned-thinking", turn, ex.user("Hi.")) == ["messages.1.content.0"]
    signed = ex.assistant(THOUGHT, {"type": "redacted_thinking", "data": "x"}, "Hi.")
    assert paths(None, signed, ex.user("Hi.")) == []


def test_thinking_position():
    rule = "thinking-position"
    assert paths(rule, ex.user(THOUGHT, "Hi.")) == ["messages.1.content.0"]
    assert paths(rule, ex.assistant("Hi.", THOUGHT)) == ["messages.1.content.1"]
    assert paths(rule, ex.assistant(THOUGHT), *answered("18")) == []
    assert paths(rule, ex.assistant(THOUGHT), resumption={"token": "t"}) == []


def test_dropped_calls():
    assert paths("dropped-calls", ex.assistant("Looking."), ex.user(ex.result())) == ["messages.1"]
    late = (*answered("wait", status="running"), ex.assistant("Waiting."), ex.user(ex.result()))
    assert paths("dropped-calls", *late) == []
    assert paths("dropped-calls", ex.user(ex.result())) == []
    assert paths("dropped-calls", ex.assistant(ex.call("other")), ex.user(ex.result())) == []


def reference(name):
    return {"type": "tool_reference", "tool_name": name}


def test_dangling_tool_reference():
    rule, stale = "dangling-tool-reference", answered([reference("get_weather"), reference("gone")])
    assert paths(rule, *stale, ex.assistant("Ok."), ex.user("Go.")) == ["messages.2.content.0.content.1"]
    content = {"type": "tool_search_tool_search_result", "tool_references": [reference("gone")]}
    search = {"type": "tool_search_tool_result", "tool_use_id": "srvtoolu_1", "content": content}
    assert paths(rule, ex.assistant(ex.SEARCH_CALL, search), ex.user("Go.")) == ["messages.1.content.1"]
    removal = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "gone"}}
    assert paths(rule, ex.system(removal)) == ["messages.1.content.0"]


def test_a_reference_may_be_to_a_tool_that_is_not_listed():
    rule, stale = "dangling-tool-reference", answered([reference("gone")])
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": ex.tool("gone")}}
    assert paths(rule, ex.system(added), *stale) == []
    assert paths(rule, *stale, tools=[{"type": "mcp_toolset", "mcp_server_name": "a"}]) == []
    assert paths(rule, *stale, tools=[], thread={"type": "continue", "previous_message_id": "m"}) == []
