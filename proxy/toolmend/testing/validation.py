"""Would the API take this request? Where the evidence is disputed or missing, the answer is yes."""

from __future__ import annotations

from toolmend.testing.checks import (
    caching,
    citations,
    content,
    media,
    pairing,
    parameters,
    shape,
    strict,
    system,
    tools,
)
from toolmend.testing.request import Json, Request

_CHECKS = (shape, parameters, tools, system, content, pairing, citations, strict, caching, media)


def refusal(request: Json, *, counting: bool = False, version: str = "2023-06-01") -> str | None:
    """The message of the API's 400, or None if it would accept the request.

    `counting` judges it as a token count. `version` is the `anthropic-version` header.
    """
    view = Request(request, counting, version)
    return next((problem for check in _CHECKS for problem in check.problems(view)), None)
