import asyncio
import threading

import pytest

from toolmend.exchange.reviewer import Reviewer

LARGE = 10 * 1024 * 1024


def test_the_event_loop_runs_while_a_slow_review_does():
    async def main():
        loop_ran = threading.Event()
        asyncio.get_running_loop().call_soon(loop_ran.set)
        return await Reviewer().run(LARGE, lambda: loop_ran.wait(10))

    assert asyncio.run(main())


def test_a_reviews_error_reaches_its_exchange():
    with pytest.raises(ZeroDivisionError):
        asyncio.run(Reviewer().run(LARGE, lambda: 1 / 0))


def test_a_very_long_review_does_not_keep_the_next_one_waiting():
    async def main():
        reviewer, second_ran = Reviewer(), threading.Event()
        first = reviewer.run(LARGE, lambda: second_ran.wait(10))
        return await asyncio.gather(first, reviewer.run(LARGE, second_ran.set))

    assert asyncio.run(main()) == [True, None]
