"""Code that several rules share. No rule lives here."""
