"""Cache markers in the wrong number, order or place."""


def break_with_markers(history):
    for _ in range(history.random.randint(1, 5)):
        marker = {"type": "ephemeral", **({"ttl": "1h"} if history.chance(0.4) else {})}
        history.one("text", "tool_use", "tool_result")["cache_control"] = marker
