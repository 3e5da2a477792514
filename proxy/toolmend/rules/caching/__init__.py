"""Cache markers."""
