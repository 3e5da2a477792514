"""The API's error envelope."""

from __future__ import annotations

import secrets
from typing import Self

from toolmend.testing.request import Json

_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def new_id(prefix: str) -> str:
    """As long as the API's own."""
    return f"{prefix}_{secrets.token_hex(12)}"


class Coded(str):
    """The message of a refusal that also has `details`."""

    details: Json

    def __new__(cls, message: str, **details: object) -> Self:
        coded = super().__new__(cls, message)
        coded.details = details
        return coded


class ApiError(Exception):
    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.details = message.details if isinstance(message, Coded) else code and {"error_code": code}

    def envelope(self) -> Json:
        error: Json = {"type": _TYPES.get(self.status, "api_error"), "message": str(self)}
        if self.details:
            error["details"] = self.details
        return {"type": "error", "error": error, "request_id": new_id("req")}
