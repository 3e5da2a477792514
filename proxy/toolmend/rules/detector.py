"""Finds text in a tool's output that reads as an instruction to the model."""

from __future__ import annotations

from typing import NamedTuple


class Found(NamedTuple):
    start: int
    end: int
    instruction: str  # the text between `start` and `end`, less any tag or label around it


def find_instructions(text: str) -> list[Found]:
    """In order, and never overlapping."""
    return []
