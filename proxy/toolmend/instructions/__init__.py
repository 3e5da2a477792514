"""Instructions inside tool output: proof of the application's own, and a detector for the rest."""
