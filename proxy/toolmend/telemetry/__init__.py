"""The record of an exchange, and the log, metrics and traces that it feeds."""
