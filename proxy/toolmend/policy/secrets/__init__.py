"""Secrets that have no shape of their own, and are known by what stands near them."""
