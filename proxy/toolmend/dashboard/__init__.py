"""Read-only pages over the audit store."""
