"""What one block or message holds."""
