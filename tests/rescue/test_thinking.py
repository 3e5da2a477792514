"""Whole conversations, in which the stand-in binds each thinking block to what it was sent."""

import pytest

from tests.support.files import image, linked, picture
from tests.support.rescue import Api
from toolmend.rules.helpers.examples import assistant, text, user
from toolmend.rules.media import notes

REAL_LOOKING = "EqQB" + "Qk" * 60


class Chat:
    def __init__(self, api, **fields):
        self.api = api
        self.body = {"model": "claude-opus-5-6", "max_tokens": 99, "thinking": {"type": "adaptive"}, **fields}
        self.messages = []

    def say(self, *blocks):
        self.messages.append(user(*blocks))
        outcome = self.api.send({**self.body, "messages": self.messages})
        if outcome.reply:
            self.messages.append(assistant(*outcome.reply["content"]))
        return outcome


def dropped(outcome):
    return [each["path"] for each in outcome.reply.get("input_transformations", [])]


def signatures(outcome):
    blocks = (block for message in outcome.sent[-1]["messages"] for block in message["content"])
    return [block.get("signature") or block["data"] for block in blocks if "thinking" in block["type"]]


def thought(signature):
    return {"type": "thinking", "thinking": "", "signature": signature}


@pytest.mark.parametrize(
    "block", [image(picture(8001, 4)), image(picture()[:40]), linked("https://example.com/gone.png")]
)
def test_a_rescued_conversation_is_stable_and_keeps_its_thinking(block):
    chat = Chat(Api())
    first, second, third = chat.say(block, "Look."), chat.say("And?"), chat.say(image(picture(8002, 4)))
    assert first.sent[-1]["thinking"] == {"type": "adaptive"}
    assert second.sent[-1]["messages"][:1] == first.sent[-1]["messages"]
    assert third.sent[-1]["messages"][:3] == second.sent[-1]["messages"]
    assert dropped(second) == dropped(third) == [] and len(signatures(third)) == 2


def reaching_back(api, **fields):
    """The 21st image lowers the limit, and so makes the first too large."""
    chat = Chat(api, **fields)
    assert len(chat.say(image(picture(2001, 4))).sent) == 1
    return chat, chat.say(*[image()] * 20)


def test_the_api_drops_what_a_rescue_unbinds_and_keeps_the_thinking_that_follows():
    chat, outcome = reaching_back(Api())
    assert outcome.fixed == [("oversized-image", "messages.0.content.0"), ("unbound-thinking", "thinking")]
    assert len(outcome.sent) == 2
    assert dropped(outcome) == dropped(chat.say("And?")) == ["messages.1.content.0"]


@pytest.mark.parametrize("options", [{"platform": "bedrock"}, {"betas": {"deny": ["thinking-*"]}}])
def test_where_it_cannot_be_told_to_the_thinking_is_removed(options):
    _, outcome = reaching_back(Api(**options))
    assert outcome.reply and signatures(outcome) == []
    assert outcome.sent[-1]["thinking"] == {"type": "adaptive"}
    assert outcome.fixed[-1] == ("unbound-thinking", "messages.1.content.0")


def test_the_policy_can_keep_that_error():
    _, outcome = reaching_back(Api(rules={"unbound-thinking": "off"}))
    assert "bound to a different conversation" in outcome.error["message"]


def test_an_application_that_asks_for_the_error_gets_it():
    setting = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}}
    error = {"message": "messages.1.content.0: The block is bound to a different conversation."}
    chat = Chat(Api(error, thinking_mismatch="drop_block"), thinking=setting)
    chat.messages = [user(linked("https://example.com/a.png")), assistant(thought("x"), "Hm.")]
    assert len(chat.say("And?").sent) == 1


def test_a_url_that_comes_back():
    chat = Chat(Api())
    chat.say(text(notes.GONE.format(file="An image")))
    chat.messages[0] = user(linked("https://example.com/works-again.png"))
    outcome = chat.say("And?")
    assert (outcome.fixed, dropped(outcome)) == ([("unbound-thinking", "thinking")], ["messages.1.content.0"])


def trimmed(api):
    chat = Chat(api)
    for words in ("One.", "Two.", "Three."):
        chat.say(words, image())
    del chat.messages[:2]
    return chat.say("Four.")


def test_a_trimmed_history_gets_the_apis_error():
    outcome = trimmed(Api())
    assert len(outcome.sent) == 1 and "bound to a different conversation" in outcome.error["message"]


def test_under_drop_block_a_trimmed_history_goes_on():
    outcome = trimmed(Api(thinking_mismatch="drop_block"))
    assert len(outcome.sent) == 1 and len(dropped(outcome)) == 2
    on_vertex = trimmed(Api(thinking_mismatch="drop_block", platform="vertex"))
    assert on_vertex.reply and len(on_vertex.sent) == 2 and signatures(on_vertex) == []


def with_signatures(api, turns, foreign):
    chat = Chat(api)
    api.messages.foreign_signatures.update(foreign)
    for blocks in turns:
        chat.messages += [user("Go on."), assistant(*blocks)]
    return chat.say("And?")


def test_ten_foreign_signatures_go_at_once_and_the_sound_ones_stay():
    foreign = [f"other-vendor-{n}" for n in range(10)]
    turns = [[thought(each), "Hm."] for each in ("sound-1", *foreign, REAL_LOOKING)]
    assert len(with_signatures(Api(), turns, foreign).sent) == 1
    outcome = with_signatures(Api(thinking_mismatch="drop_block"), turns, foreign)
    assert outcome.reply and len(outcome.sent) == 2
    assert signatures(outcome) == ["sound-1", REAL_LOOKING]
    assert outcome.fixed[1:] == [("refused-thinking", f"messages.{n}.content.0") for n in range(3, 23, 2)]


def test_removing_thinking_leaves_a_turn_that_the_api_takes():
    turns = [[{"type": "redacted_thinking", "data": "cut"}, thought("cut"), " "]]
    assert with_signatures(Api(thinking_mismatch="drop_block"), turns, ["cut"]).reply
