"""One module per kind of refusal. Each `problems` yields the API's messages, and may trust `shape`."""
