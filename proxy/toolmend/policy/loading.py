"""Reading a policy file."""

from __future__ import annotations

import os
from pathlib import Path

import msgspec
import yaml

from toolmend.policy.schema import PolicyFile
from toolmend.policy.snapshot import Policy


class PolicyError(ValueError):
    """A policy that cannot be used. The text is one sentence that says where and why."""


def parse_policy(data: bytes, name: str = "policy") -> Policy:
    try:
        return Policy(msgspec.convert(yaml.safe_load(data), PolicyFile))
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise PolicyError(f"{name}: {error}") from None


def load_policy(path: str | os.PathLike[str]) -> Policy:
    """Read and check a policy file. Signing keys are taken from the environment now."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise PolicyError(f"Cannot read the policy {path}: {error.strerror}.") from None
    return parse_policy(data, str(path))
