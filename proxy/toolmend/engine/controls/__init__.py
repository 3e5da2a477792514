"""What the policy denies, removes or redacts in a request."""
