"""The policy file: its schema, its loading, and the immutable snapshot that an exchange runs under."""
