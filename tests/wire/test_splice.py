import json

from hypothesis import given
from hypothesis import strategies as st

from toolmend.wire.splice import Node

values = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(st.text(max_size=3), values, min_size=1), st.sampled_from([None, 0, 2]), st.data())
def test_an_edit_changes_one_member(document, indent, data):
    key = data.draw(st.sampled_from(list(document)))
    node = Node(json.dumps(document, indent=indent).encode())
    assert node.patch({(key,): b"7"}) == json.dumps({**document, key: 7}, indent=indent).encode()
    assert json.loads(node.patch({(key,): None})) == {k: v for k, v in document.items() if k != key}


def test_items_can_be_removed_or_multiplied():
    assert Node(b"[1.10, 2, 3 ]").patch({(1,): None, (2,): [b"4", b"5"]}) == b"[1.10, 4, 5 ]"


def test_a_repeated_key_has_its_last_value_and_is_removed_everywhere():
    for document in (b'{"a":12,"b":0,"a":1}', b'{"a":1,"b":0,"\\u0061":1}'):
        assert Node(document)["a"].raw == b"1"
        assert Node(document).patch({("a",): None}) == b'{"b":0}'
