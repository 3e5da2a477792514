"""Reading a policy file."""

from __future__ import annotations

import os

from toolmend.policy.document import MAX_BYTES, Document, PolicyError
from toolmend.policy.schema import Invalid, PolicyFile
from toolmend.policy.snapshot import Policy
from toolmend.policy.validation import validate

__all__ = ["PolicyError", "load_policy", "parse_policy", "read_file"]


def parse_policy(data: bytes, name: str = "policy") -> Policy:
    document = Document(data, name, PolicyFile)
    try:
        validate(document.value)
    except Invalid as invalid:
        document.fail(invalid.path, str(invalid))
    return Policy(document.value)


def read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PolicyError(f"Cannot read {path}: {error.strerror}.") from None


def load_policy(path: str | os.PathLike[str]) -> Policy:
    """Read and check a policy file. Signing keys are taken from the environment now."""
    return parse_policy(read_file(path), str(path))
