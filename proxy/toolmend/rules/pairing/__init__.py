"""Calls, their results, and the order of turns."""
