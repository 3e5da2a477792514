"""What the model sent back."""
