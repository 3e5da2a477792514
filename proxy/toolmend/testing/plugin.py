"""The pytest plugin. It has no hooks, and imports nothing until a test asks for its fixture."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from toolmend.testing.server import StandIn


@pytest.fixture
def claude_api(monkeypatch: pytest.MonkeyPatch) -> Iterator[StandIn]:
    """A stand-in for the Messages API on loopback. SDK clients that are made during the test talk to it."""
    from toolmend.testing.server import StandIn

    with StandIn() as api:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "stand-in")
        monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
        yield api
