"""After a 400 that names what to change: the request, mended on the API's own word. There is no I/O here."""
