"""Rebuilds each faulty turn once, from all its findings."""
