"""Cache markers in the wrong number, order or place."""


def break_with_markers(history):
    for _ in range(history.random.randint(1, 9)):
        marker = {"type": "ephemeral", **({"ttl": "1h"} if history.chance(0.4) else {})}
        history.one("text", "tool_use", "tool_result")["cache_control"] = marker


def break_with_a_misplaced_marker(history):
    if history.chance(0.5):
        history.one("thinking")["cache_control"] = {"type": "ephemeral"}
    else:
        listing = {"type": "mcp_tool_listing", "mcp_server_name": "crm", "tools": []}
        history.insert({**listing, "cache_control": {"type": "ephemeral"}}, "assistant")


def break_with_a_marker_in_a_result(history):
    history.one("tool_result")["content"] = [{**history.text("TOOL"), "cache_control": {"type": "ephemeral"}}]
