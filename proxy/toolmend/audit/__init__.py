"""The audit store: one chained row for each exchange, running totals, and the queries on both."""
