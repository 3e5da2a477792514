import asyncio
from contextlib import nullcontext

from tests.support.policies import CALL_RULES, call, policy
from tests.support.upstream import event, events, message
from toolmend.engine.gate.calls import CallJudge
from toolmend.exchange import gating
from toolmend.wire.reply import Reply


class QuietRelay:
    """Its upstream stops inside a call, and goes on once the client has had a ping."""

    streaming = nullcontext

    def __init__(self, before, after):
        self.reply, self.written = Reply(), []
        self._chunks, self._after = asyncio.Queue(), after
        self._chunks.put_nowait(before)
        self.read = self._chunks.get

    async def write(self, data):
        self.written.append(data)
        if data == event("ping"):
            self._chunks.put_nowait(self._after)
            self._chunks.put_nowait(b"")


def test_a_long_hold_with_no_pings_gets_one_of_ours(monkeypatch):
    monkeypatch.setattr(gating, "_PING_DELAY", 0.01)
    monkeypatch.setattr(gating, "_OWN_PING_AFTER", 0.02)
    frames = events(message(call("bash", command="ls")))
    relay = QuietRelay(b"".join(frames[:4]), b"".join(frames[4:]))
    gated = gating.GatedEvents(relay, CallJudge(policy(tools=CALL_RULES)))
    asyncio.run(asyncio.wait_for(gated.run(), 20))
    assert relay.written[:2] == [b"".join(frames[:2]), event("ping")]
    assert relay.written[-1] == b"".join(frames[2:])
