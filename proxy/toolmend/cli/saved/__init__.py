"""Finds the requests in the files that people have at hand. Nothing in them is ever evaluated."""
