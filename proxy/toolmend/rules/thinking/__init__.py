"""Thinking blocks."""
