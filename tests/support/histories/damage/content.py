"""Damage inside one block."""


def break_with_empty_text(history):
    history.insert({"type": "text", "text": ""}, "user", "assistant")


def break_content(history):
    token = history.token("TOOL")
    odd = (
        {"value": token},
        [token, 3],
        7,
        "",
        [],
        [{"type": "text", "text": ""}],
        [token, history.image()],
        f"{token}\ud83d",
    )
    history.one("tool_result")["content"] = history.random.choice(odd)


def break_flags(history):
    result = history.one("tool_result")
    result["is_error"] = history.chance(0.7)
    if history.chance(0.3):
        result.setdefault("status", "completed")


def break_toolset_name(history):
    history.one("tool_result").pop("toolset_name", None)


def break_a_call(history):
    token = history.token("MODEL")
    faults = (
        {"input": token},
        {"input": f'{{"q": "{token}"}}'},
        {"input": []},
        {"name": token + "x" * 200},
    )
    history.one("tool_use").update(history.random.choice(faults))


def break_with_stray_key(history):
    history.one("text", "tool_use", "tool_result")["index"] = 0
