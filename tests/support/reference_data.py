"""Recordings of real traffic. They belong to other projects, so they are kept beside the checkout."""

import gzip
import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data"

NOT_HERE = "the recorded traffic is not here"  # the one reason for a skip that CI takes
needs_reference_data = pytest.mark.skipif(not FOLDER.is_dir(), reason=NOT_HERE)


def recorded():
    """Exchanges with the real API, as `source`, `status`, `request` and `response`."""
    with gzip.open(FOLDER / "recorded.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def captured():
    """The valid requests that real clients sent, as `method`, `path`, `headers` and `body`."""
    files = sorted(path for path in (FOLDER / "captures").glob("*.jsonl") if "malformed" not in path.name)
    return [json.loads(line) for path in files for line in path.read_bytes().splitlines()]


def recorded_on_clouds():
    """Exchanges with Bedrock and Vertex, as `platform`, `path`, `request`, `status` and `response_base64`."""
    with gzip.open(FOLDER / "recorded-clouds.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]
