"""Damage to server calls, their results, and the text that cites them."""


def _advice(history):
    call_id = f"srvtoolu_{history.number()}"
    content = {"type": "advisor_result", "text": history.token("TOOL")}
    return (
        {"type": "server_tool_use", "id": call_id, "name": "advisor", "input": {}},
        {"type": "advisor_tool_result", "tool_use_id": call_id, "content": content},
    )


def break_a_server_call_from_its_result(history):
    turns = [index for index, message in enumerate(history.messages) if message["role"] == "assistant"]
    if turns:
        index, (call, result) = history.random.choice(turns), _advice(history)
        history.blocks(index).insert(0, result)
        notice = {"role": history.random.choice(("user", "user", "system")), "content": history.token("APP")}
        history.messages[index:index] = [{"role": "assistant", "content": [call]}, notice]


def break_by_losing_a_server_call(history):
    blocks, position = history.pick("server_tool_use")
    del blocks[position]


def break_by_losing_a_server_result(history):
    blocks, position = history.pick("web_search_tool_result")
    del blocks[position]


def break_with_a_lone_server_result(history):
    history.insert(_advice(history)[1], "assistant")


def break_by_abandoning_a_server_call(history):
    index = history.random.randrange(len(history.messages))
    if history.messages[index]["role"] == "assistant":
        paused = {"role": "assistant", "content": [_advice(history)[0]]}
        history.messages[index:index] = [paused, history.prompt()]


def break_with_a_citation(history):
    source = {"type": "web_search_result_location", "url": "https://example.com/", "encrypted_index": "aQ=="}
    history.insert({**history.text("MODEL"), "citations": [{**source, "cited_text": "So."}]}, "assistant")
