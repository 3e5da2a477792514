"""Damage to the order of messages, and to how calls meet their results."""

import copy


def break_with_text(history):
    history.insert(history.text("USER"), "user")


def break_with_message(history):
    history.insert_message(history.prompt())


def break_with_system_message(history):
    history.insert_message({"role": "system", "content": history.token("APP")})


def break_with_empty_message(history):
    history.insert_message({"role": history.random.choice(("user", "assistant")), "content": []})


def break_by_splitting(history):
    index = history.random.randrange(len(history.messages))
    blocks = history.blocks(index)
    if len(blocks) > 1:
        cut = history.random.randrange(1, len(blocks))
        role = history.messages[index]["role"]
        history.messages[index : index + 1] = [
            {"role": role, "content": part} for part in (blocks[:cut], blocks[cut:])
        ]


def break_by_dropping(history):
    blocks, position = history.pick("tool_result", "tool_use")
    if len(blocks) < 2 or blocks[position]["type"] == "tool_result" or blocks[-2]["type"] != "thinking":
        del blocks[position]


def break_by_trimming(history):
    del history.messages[: history.random.randrange(len(history.messages))]


def break_by_stopping(history):
    if len(history.messages) > 2:
        history.messages.pop()


def break_by_moving_a_result(history):
    blocks, position = history.pick("tool_result")
    history.insert(blocks.pop(position), "user")


def break_by_keeping_results_with_calls(history):
    index = history.random.randrange(len(history.messages))
    if index and (history.messages[index - 1]["role"], history.messages[index]["role"]) == (
        "assistant",
        "user",
    ):
        blocks = history.blocks(index)
        if blocks and blocks[0]["type"] == "tool_result":
            history.blocks(index - 1).append(blocks.pop(0))


def break_with_second_result(history):
    blocks, position = history.pick("tool_result")
    twin = history.result({"id": blocks[position]["tool_use_id"]})
    blocks.insert(
        history.random.randint(0, len(blocks)),
        twin if history.chance(0.7) else copy.deepcopy(blocks[position]),
    )


def break_with_copied_call(history):
    blocks, position = history.pick("tool_use")
    blocks.append(copy.deepcopy(blocks[position]))


def break_with_result_for_server_call(history):
    history.insert(history.result(history.one("server_tool_use")), "user")


def break_an_id(history):
    old = history.one("tool_use")["id"]
    new = history.random.choice(("", "call_0", f"functions.look:{history.number()}"))
    history.rename(old, new)


def break_a_server_id(history):
    history.rename(history.one("server_tool_use")["id"], f"search.{history.number()}")


def break_by_storing_calls_as_the_users(history):
    for message in history.messages:
        blocks = message["content"]
        if isinstance(blocks, list) and {block["type"] for block in blocks} == {"tool_use"}:
            message["role"] = "user"


def break_by_sharing_an_id(history):
    blocks, position = history.pick("tool_use")
    for other in [block for block in blocks if block["type"] == "tool_use"]:
        history.rename(other["id"], blocks[position]["id"])


def break_by_reusing_an_id(history):
    history.rename(history.one("tool_use")["id"], history.one("tool_use")["id"])
