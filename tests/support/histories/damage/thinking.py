"""Damage to thinking. A block without a signature may go, so it carries no token."""


def break_a_signature(history):
    thinking = history.one("thinking")
    thinking.pop("signature", None)
    thinking.update(history.random.choice(({"thinking": "Hm."}, {"thinking": "", "signature": ""})))


def break_with_unsigned_thinking(history):
    unsigned = ({"type": "thinking", "thinking": "Hm."}, {"type": "redacted_thinking", "data": ""})
    block = history.random.choice(unsigned)
    if history.chance(0.5):
        history.insert(block, "assistant", "user")
    else:
        history.insert_message({"role": "assistant", "content": [block]})


def break_off_after_thinking(history):
    blocks, position = history.pick("thinking")
    del blocks[position + 1 :]


def break_with_a_turn_of_thinking(history):
    thinking = {"type": "thinking", "thinking": history.token("MODEL"), "signature": "c2ln"}
    history.insert_message({"role": "assistant", "content": [thinking]})
