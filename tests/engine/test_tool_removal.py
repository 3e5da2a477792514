"""Denials among deferred tools, MCP toolsets and web tools."""

import json

import pytest

import toolmend
from tests.support.policies import MARKER, call, policy, request, result, tool, turn
from toolmend.testing.validation import refusal

SEARCH = {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}
SERVERS = [{"type": "url", "name": "crm", "url": "https://crm.example/mcp"}]
CRM = {"type": "mcp_toolset", "mcp_server_name": "crm", "default_config": {"defer_loading": True}}
REFUND = tool("refund", defer_loading=True)


def forwarded(sent, **tools):
    review = toolmend.review(sent, policy(tools=tools))
    assert not review.refusal and not review._crashes
    assert not toolmend.review(review.body, policy(tools=tools)).changed
    body = json.loads(review.body)
    assert "anthropic_beta" in body or not refusal(body)
    return body


def found(*names):
    references = [{"type": "tool_reference", "tool_name": name} for name in names]
    content = {"type": "tool_search_tool_search_result", "tool_references": references}
    searched = {"type": "server_tool_use", "id": "srvtoolu_1", "name": SEARCH["name"], "input": {}}
    answer = {"type": "tool_search_tool_result", "tool_use_id": "srvtoolu_1", "content": content}
    return [turn("assistant", searched, answer, "Found."), turn("user", "Go on.")]


@pytest.mark.parametrize(
    ("tools", "left"),
    [
        ({"allow": ["crm.*", "tool_search_*"]}, ["crm_lookup", "crm_erase"]),
        ({"allow": ["crm", "tool_search_*"]}, ["crm_lookup", "crm_erase"]),
        ({"allow": ["crm.lookup", "tool_search_*"]}, ["crm_lookup"]),
        ({"deny": ["shell"]}, ["crm_lookup", "crm_erase"]),
        ({"deny": ["crm.erase"]}, ["crm_lookup"]),
        ({"deny": ["erase"]}, ["crm_lookup"]),
        ({"deny": ["drop_*"]}, []),  # the glob switches off every tool that is not named
        ({"deny": ["crm"]}, []),
    ],
)
def test_a_reference_to_an_mcp_tool_stays_while_the_tool_is_on(tools, left):
    sent = request(*found("crm_lookup", "crm_erase"), tools=[SEARCH, CRM], mcp_servers=SERVERS)
    assert forwarded(sent, **tools)["messages"][1:] == found(*left)


def test_a_web_tool_that_runs_no_code_outlives_code_execution():
    web = {"type": "web_search_20260318", "name": "web_search"}
    code = {"type": "code_execution_20260120", "name": "code_execution"}
    direct = {**web, "allowed_callers": ["direct"]}
    sent = request(tools=[direct, code, tool("a", allowed_callers=["direct", code["type"]])], container="c")
    body = forwarded(sent, deny=["code_execution"])
    assert body["tools"] == [direct, tool("a", allowed_callers=["direct"])] and "container" not in body
    assert "tools" not in forwarded(request(tools=[web]), deny=["code_execution"])


def test_what_a_denied_search_could_find_is_loaded():
    crm = {**CRM, "configs": {"lookup": {"defer_loading": True}}}
    sent = request(tools=[{**SEARCH, "cache_control": MARKER}, REFUND, crm], mcp_servers=SERVERS)
    for tools in ({"deny": ["tool_search_*"]}, {"allow": ["refund", "crm.lookup"]}):
        refund, toolset = forwarded(sent, **tools)["tools"]
        assert refund == tool("refund", cache_control=MARKER) and "defer_loading" not in json.dumps(toolset)
    assert toolset["default_config"] == {"enabled": False} and toolset["configs"]["lookup"]["enabled"]


def test_a_withheld_tool_that_nothing_can_load_goes_with_its_references():
    loaded = result([{"type": "tool_reference", "tool_name": "refund"}])
    sent = request(turn("assistant", call("find")), turn("user", loaded), tools=[tool("find"), REFUND])
    body = forwarded(sent, deny=["find"])
    assert "tools" not in body and "refund" not in json.dumps(body)


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [REFUND], "anthropic_beta": ["mid-conversation-tool-changes-2026-07-01"]},
        {"tools": [CRM], "mcp_servers": SERVERS},
    ],
)
def test_one_that_must_stay_is_still_withheld(fields):
    tools = [tool("shell", cache_control=MARKER), *fields["tools"]]
    body = forwarded(request(**{**fields, "tools": tools}, tool_choice={"type": "any"}), deny=["shell"])
    stand_in, withheld = body["tools"]
    assert (stand_in["name"], stand_in["cache_control"]) == ("toolmend_no_tool", MARKER)
    assert withheld.items() >= fields["tools"][0].items() and body["tool_choice"] == {"type": "auto"}
