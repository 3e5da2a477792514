"""A request through the image, run by buildah on this machine's network. See `make image-check`."""

import json
import os
import subprocess
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.proxy import eventually
from tests.support.services import accepts, free_port
from toolmend.testing.server import StandIn

CALL = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
BROKEN = [{"role": "assistant", "content": [CALL]}, {"role": "user", "content": "Never mind."}]


def buildah(*arguments):
    return subprocess.run(
        ["buildah", *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout.strip()


@pytest.fixture
def container():
    name = buildah("from", "--pull-never", os.environ["IMAGE"])
    yield name
    buildah("rm", name)


def files(root):
    return {path: path.lstat().st_mtime_ns for path in root.rglob("*") if not path.is_dir()}


def test_the_image_serves_without_root_or_a_writable_root(container, tmp_path):
    config = json.loads(buildah("inspect", "--type", "image", os.environ["IMAGE"]))["Docker"]["config"]
    port, admin_port = free_port(), free_port()
    tmp_path.chmod(0o777)
    run = ["buildah", "run", "--network=host", f"--volume={tmp_path}:/tmp"]
    with StandIn() as api:
        settings = {
            "HOST": "127.0.0.1",
            "PORT": port,
            "ADMIN_PORT": admin_port,
            "UPSTREAM": api.url,
            "WORKERS": 2,
        }
        run += [*(f"--env=TOOLMEND_{name}={value}" for name, value in settings.items()), container, "--"]
        health_check = [*run, *config["Healthcheck"]["Test"][1:]]
        assert subprocess.run(health_check, capture_output=True).returncode != 0
        root = Path(buildah("mount", container))
        before = files(root)
        with subprocess.Popen(
            [*run, *config["Entrypoint"], *config["Cmd"]], stdout=subprocess.PIPE
        ) as runner:
            try:
                eventually(lambda: accepts(port), 60)
                reply = httpx.post(
                    f"http://127.0.0.1:{port}/v1/messages",
                    json={"model": "claude-opus-5-6", "max_tokens": 9, "messages": BROKEN},
                    headers={"x-api-key": "key", "anthropic-version": "2023-06-01"},
                    timeout=60,
                )
                assert subprocess.run(health_check).returncode == 0
                server = next(
                    each for each in psutil.Process(runner.pid).children(True) if each.name() == "toolmend"
                )
                user = server.uids().effective
                server.terminate()
                log = runner.communicate(timeout=60)[0]
            finally:
                runner.terminate()
    assert (reply.status_code, user, runner.returncode) == (200, 10001, 0)
    assert "missing-result=fix" in reply.headers["toolmend-findings"]
    assert reply.headers["toolmend-request-id"].encode() in log
    assert reply.headers["toolmend-request-id"] in buildah(*run[1:], "toolmend", "audit", "export")
    assert files(root) == before
