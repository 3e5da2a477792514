"""Damage to images and documents, and other formats' blocks."""

from tests.support import files

PNG = files.b64(files.picture())


def _attach(history, block):
    """To a result, where a token in it counts as tool output."""
    result = history.one("tool_result")
    content = result.get("content")
    if history.chance(0.2):
        block = files.holding(block, title="Tool output, as the tool titled it")
    if isinstance(content, str) and content:
        result["content"] = [{"type": "text", "text": content}, block]
    elif isinstance(content, list):
        content.append(block)


def break_a_label(history):
    block = files.image(label=history.random.choice(("image/jpeg", "image/jpg")))
    _attach(history, block) if history.chance(0.5) else history.insert(block, "user")


def break_with_a_data_url(history):
    _attach(history, files.image(f"data:image/png;base64,{PNG}"))


def break_with_a_misfiled_file(history):
    choices = (files.image(files.pdf()), files.document(PNG), files.image(b"<svg/>", "image/svg+xml"))
    _attach(history, history.random.choice(choices))


def break_with_an_empty_file(history):
    _attach(history, files.image("")) if history.chance(0.5) else history.insert(files.image(""), "user")


def break_with_an_unsupported_file(history):
    _attach(history, files.image(files.picture(kind="BMP"), "image/bmp"))


def break_with_a_foreign_block(history):
    token = history.token("TOOL")
    choices = (
        {"type": "image", "data": PNG, "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "notes://1", "text": token}},
        {"type": "resource_link", "uri": f"notes://{token}", "name": "note"},
        {"type": "image_url", "image_url": {"url": f"https://example.com/{token}"}},
    )
    _attach(history, history.random.choice(choices))


def break_with_a_bare_image(history):
    history.one("tool_result")["content"] = history.random.choice(
        (history.image(), files.image(label="image/gif"))
    )


def break_with_foreign_reasoning(history):
    turns = [message for message in history.messages if message["role"] == "assistant"]
    if turns and history.chance(0.3):
        history.random.choice(turns)["reasoning_content"] = "Hm."
    else:
        history.insert({"type": "reasoning", "text": "Hm."}, "assistant")
