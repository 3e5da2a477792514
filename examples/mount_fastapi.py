"""toolmend inside a FastAPI application. Clients use http://127.0.0.1:8000/claude as their base URL.

Run it with `uvicorn examples.mount_fastapi:app`.
"""

import os

from fastapi import FastAPI
from fastapi.responses import PlainTextResponse

import toolmend

proxy = toolmend.create_app(
    upstream=os.environ.get("TOOLMEND_UPSTREAM", "https://api.anthropic.com"),
    audit=os.environ.get("TOOLMEND_AUDIT"),
)

# With a lifespan of your own, put `async with proxy.lifespan():` inside it.
app = FastAPI(lifespan=proxy.lifespan)
app.mount("/claude", proxy)


@app.get("/", response_class=PlainTextResponse)
def home() -> str:
    return "My application"
