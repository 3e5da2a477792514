"""Damage inside one block."""

import json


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
    )
    history.one("tool_result")["content"] = history.random.choice(odd)


def break_an_emoji(history):
    history.one("tool_result")["content"] = history.token("TOOL") + "\ud83d"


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


def break_a_calls_name(history):
    call = history.one("tool_use")
    if "MODEL" not in call["name"]:
        call["name"] = ""


def break_with_text_on_a_call(history):
    history.one("tool_use")["text"] = history.token("MODEL") if history.chance(0.5) else ""


def break_with_missing_text(history):
    role, author = history.random.choice((("user", "USER"), ("assistant", "MODEL")))
    token = history.token(author)
    odd = ({}, {"text": None}, {"content": token}, {"text": {"said": token}})
    history.insert({"type": "text", **history.random.choice(odd)}, role)


def break_with_mixed_content(history):
    found = {"type": "search_result", "source": "s", "title": "t", "content": [history.text("TOOL")]}
    history.one("tool_result")["content"] = [history.text("TOOL"), found]


def break_with_a_tab_list(history):
    """Valid by itself, but no repair may add to this result."""
    call = history.one("tool_use")
    if json.dumps(history.messages).count(f'"id": "{call["id"]}"') > 1:
        return
    call.update(name="list_tabs", toolset_name="browser")
    for index in range(len(history.messages)):
        for block in history.blocks(index):
            if block["type"] == "tool_result" and block["tool_use_id"] == call["id"]:
                state = {"type": "browser_state", "tabs": [{"title": history.token("TOOL")}]}
                block.update(toolset_name="browser", content=[state])
                block.pop("status", None)


def break_with_a_prefill(history):
    if history.messages[-1]["role"] == "user":
        history.messages.append({"role": "assistant", "content": history.token("MODEL") + "\n"})
        if not any('"running"' in json.dumps(message) for message in history.messages):
            history.model = "claude-haiku-4-5"
