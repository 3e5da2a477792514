from pathlib import Path

import pytest

from tests.fuzz.targets import TARGETS

FINDINGS = Path(__file__).with_name("findings")


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.__name__)
def test_the_seeds_and_all_that_once_failed(target):
    for data in (*TARGETS[target], *map(Path.read_bytes, sorted(FINDINGS.glob(f"{target.__name__}-*")))):
        target(data)
