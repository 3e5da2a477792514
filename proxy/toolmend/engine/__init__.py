"""Turns findings into a decision, and makes the edits. No I/O."""
