"""toolmend inside a Starlette application. Clients use http://127.0.0.1:8000/claude as their base URL.

Run it with `uvicorn examples.mount_starlette:app`.
"""

import os

from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route

import toolmend

proxy = toolmend.create_app(
    upstream=os.environ.get("TOOLMEND_UPSTREAM", "https://api.anthropic.com"),
    audit=os.environ.get("TOOLMEND_AUDIT"),
)

app = Starlette(
    routes=[
        Route("/", lambda request: PlainTextResponse("My application")),
        Mount("/claude", proxy),
    ],
    lifespan=proxy.lifespan,
)
