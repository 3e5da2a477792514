"""What the policy lets through in a reply."""
