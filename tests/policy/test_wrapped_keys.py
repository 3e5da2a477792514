"""Private keys whose lines are encoded again, or lie far apart."""

import base64
import json
import textwrap

import pytest

from tests.engine.test_secret_forms import BODY, KEY, kept_and_stored, with_value


@pytest.mark.parametrize("width", [64, 76])
def test_a_key_that_is_encoded_and_wrapped_is_redacted(width):
    lines = textwrap.wrap(base64.b64encode("\n".join(KEY).encode()).decode(), width)
    for text in kept_and_stored(with_value("\n".join([*lines, "The end."]))):
        assert '"[REDACTED:private-key]nThe end."' in text


def test_so_is_one_whose_lines_are_fields_of_indented_records():
    for lines in (KEY, KEY[:6]):
        rows = [{"line": n, "file": "a", "kind": "context", "text": line} for n, line in enumerate(lines)]
        for text in kept_and_stored(with_value(json.dumps(rows, indent=2))):
            assert not any(line[:16] in text for line in BODY)
