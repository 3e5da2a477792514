"""Tool names and property keys that the API refuses."""


def _calls(history, name):
    for message in history.messages:
        for block in message["content"] if isinstance(message["content"], list) else ():
            if block.get("type") == "tool_use" and block.get("name") == name:
                yield block


def _own_tools(history):
    return [tool for tool in history.tools if "input_schema" in tool]


def break_tool_name(history):
    name = history.random.choice(_own_tools(history))["name"]
    refused = history.random.choice([f"{name}.v2", f"{name} à la carte", name * 50])
    for named in (*_calls(history, name), *history.tools):
        if named.get("name") == name:
            named["name"] = refused


def break_property_key(history):
    name = history.random.choice(_own_tools(history))["name"]
    key = history.random.choice(["filter[name]", "$top", "k" * 70])
    for tool in _own_tools(history):
        if tool["name"] == name and isinstance(tool["input_schema"], dict):
            tool["input_schema"].setdefault("properties", {})[key] = {"type": "integer"}
    for call in _calls(history, name):
        if isinstance(call.get("input"), dict):
            call["input"][key] = 1
