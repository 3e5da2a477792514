import json

import pytest

from toolmend.wire.errors import Unreadable
from toolmend.wire.request import Request


@pytest.mark.parametrize("shift", range(4))
def test_a_long_body_is_checked_as_utf_8_wherever_its_characters_fall(shift):
    body = json.dumps({"messages": [], "x": "a" * shift + "😀" * 20_000}, ensure_ascii=False).encode()
    assert Request(body).body == body
    with pytest.raises(Unreadable, match="UTF-8"):
        Request(body[:-3] + body[-2:])
