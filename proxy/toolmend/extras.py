"""The optional parts."""

from __future__ import annotations

from importlib.util import find_spec

_MODULES = {
    "postgres": "psycopg",
    "redis": "redis",
    "otel": "opentelemetry.exporter.otlp.proto.http",
    "bedrock": "botocore",
    "vertex": "google.auth",
}


class MissingExtra(ValueError):
    pass


def require(extra: str, needed_for: str) -> None:
    try:
        installed = find_spec(_MODULES[extra]) is not None
    except ModuleNotFoundError:
        installed = False
    if not installed:
        raise MissingExtra(
            f"{needed_for} needs the {extra} extra: run `pip install '.[{extra}]'` in toolmend's folder."
        )
