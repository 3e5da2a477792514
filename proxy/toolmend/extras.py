"""The optional parts."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from importlib.util import find_spec

_MODULES = {
    "postgres": "psycopg",
    "redis": "redis",
    "otel": "opentelemetry.exporter.otlp.proto.http",
    "bedrock": "botocore",
    "vertex": "google.auth",
}


# A plain install brings these, except where they have no wheel.
_PACKAGES = {"cel_expr_python": "cel-expr-python", "re2": "google-re2"}


class MissingExtra(ValueError):
    pass


@cache
def can_import(module: str) -> bool:
    try:
        import_module(module)
    except ImportError:
        return False
    return True


def missing_package(module: str) -> str | None:
    """What to tell someone whose policy needs it, if it is missing."""
    if can_import(module):
        return None
    return (
        f"this needs the package {_PACKAGES[module]}, which is left out where it has no wheel; "
        "install it, or run toolmend's image or Python 3.11 to 3.14 on glibc Linux, macOS or x64 Windows"
    )


def require(extra: str, needed_for: str) -> None:
    try:
        installed = find_spec(_MODULES[extra]) is not None
    except ModuleNotFoundError:
        installed = False
    if not installed:
        raise MissingExtra(
            f"{needed_for} needs the {extra} extra: run `pip install '.[{extra}]'` in toolmend's folder."
        )
