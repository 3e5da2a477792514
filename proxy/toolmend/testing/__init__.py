"""A stand-in for the Messages API: it refuses what the real one is known to refuse, and plays a small model.

It is the judge of toolmend's repairs, so it shares no code with them: nothing here imports the rest of
toolmend. It was written from the API's documentation, the SDK's types and public reports of errors.

The names in `__all__` are public, as is the pytest fixture `claude_api`.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolmend.testing.model import Call, Failure
    from toolmend.testing.server import StandIn

__all__ = ["Call", "Failure", "StandIn"]

# Imported on first use: pytest loads this package for every suite, whether or not it uses the fixture.
_HOMES = {"Call": "model", "Failure": "model", "StandIn": "server"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
