"""Requests that are dear for their size. What is counted here is memory and work, never time."""

import json
import tracemalloc
from unittest import mock

import pytest

import toolmend
from tests.support import dear_requests as dear
from tests.support.policies import policy
from tests.support.remembering import Remembering
from toolmend.engine.repair.results import MAX_LOOSE_VALUES
from toolmend.wire import splice

SIZE = 96 * 1024


def times_its_size(body):
    review = Remembering().whole
    review(dear.result_of(1, 10))  # imports and caches
    tracemalloc.start()
    try:
        review(body)
        return tracemalloc.get_traced_memory()[1] / len(body)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("item", [1, {}, [], {"a": 1}, "\n", "é"], ids=json.dumps)
def test_a_list_of_data_takes_at_most_twenty_times_its_size(item):
    body = dear.result_of(item, SIZE)
    assert times_its_size(body) < 20
    assert times_its_size(dear.arguments_of(item, SIZE)) < 20
    sent, forwarded = (
        json.loads(each)["messages"][2]["content"][0] for each in (body, toolmend.review(body).body)
    )
    assert json.loads(forwarded["content"]) == sent["content"]


def test_a_block_among_data_is_found_however_it_is_spelt():
    body = dear.result_of({"type": "text", "text": "a"}, 30).replace(
        b'[{"type":"text"', b'[1,{"t\\u0079pe" : "text"'
    )
    content = json.loads(toolmend.review(body).body)["messages"][2]["content"][0]["content"]
    assert [block["text"] for block in content] == ["1", "a"]


def test_calls_and_results_in_one_message_are_split_once():
    def bytes_split(count):
        with mock.patch.object(splice, "_ARRAY", wraps=splice._ARRAY) as decoder:
            assert toolmend.review(dear.calls_in_one_message(count)).changed
        return sum(len(each.args[0]) for each in decoder.decode.call_args_list)

    assert bytes_split(400) < 4.5 * bytes_split(100)


def test_too_many_values_beside_a_block_are_refused():
    body = dear.result_of(1, 2 * MAX_LOOSE_VALUES).replace(b"[1,", b'[{"type":"text","text":"a"},1,')
    assert "more than 20,000 values" in toolmend.review(body).refusal.message


def test_too_many_faults_are_refused_unless_the_policy_only_observes():
    body = dear.blocks_of({"type": "text", "text": ""}, 8 * SIZE)
    assert "too many to repair" in toolmend.review(body).refusal.message
    observed = toolmend.review(body, policy(mode="observe"))
    assert not observed.refusal and len(observed.findings) < body.count(b'"text":""')


def test_more_blocks_than_a_valid_request_can_have_are_not_read():
    with pytest.raises(ValueError, match="more messages and blocks"):
        toolmend.review(dear.blocks_of({}, SIZE))
    assert not toolmend.review(dear.blocks_of({"type": "text", "text": "a"}, 2 * SIZE)).changed
