"""One file per rule. A rule detects and explains; the engine does the editing."""
