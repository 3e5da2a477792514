"""The API's error envelope, which our own refusals use too."""

from __future__ import annotations

import msgspec

_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


class Refusal(Exception):
    """An answer that toolmend gives itself, in place of the API's."""

    def __init__(
        self, status: int, message: str, *, code: str | None = None, retry_after: int | None = None
    ) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = f"toolmend: {message}"
        self.code = code
        self.retry_after = retry_after

    def __str__(self) -> str:
        return self.message

    @property
    def type(self) -> str:
        return _TYPES.get(self.status, "api_error")

    def envelope(self, request_id: str) -> bytes:
        error: dict[str, object] = {"type": self.type, "message": self.message}
        if self.code:
            error["details"] = {"error_code": self.code}
        return msgspec.json.encode({"type": "error", "error": error, "request_id": request_id})


class TooDeep(Refusal):
    def __init__(self) -> None:
        super().__init__(400, "The request's JSON is nested too deeply. Keep it within 500 levels.")


class Unreadable(ValueError):
    """A body that is not a Messages request. The text names the cause and quotes no content."""
