"""The phases of one exchange. They know neither ASGI nor aiohttp, and each returns what it found."""
