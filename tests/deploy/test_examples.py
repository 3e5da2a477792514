"""The proxy mounted in another application, as examples/ shows it."""

import json
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import anthropic
import httpx
import pytest

from tests.support.proxy import clean_environment
from toolmend.testing.server import StandIn

CALL = {"type": "tool_use", "id": "a", "name": "look", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "A lighthouse"}
BROKEN = [
    {"role": "assistant", "content": [CALL]},
    {"role": "user", "content": [{"type": "text", "text": "Here:"}, RESULT]},
]
REQUEST = {"model": "claude-opus-5-6", "max_tokens": 9, "messages": BROKEN}


@pytest.mark.parametrize("framework", ["starlette", "fastapi"])
def test_a_mounted_proxy_repairs_streams_and_records(framework, tmp_path):
    pytest.importorskip(framework)
    with StandIn() as api, socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [sys.executable, "-m", "uvicorn", f"examples.mount_{framework}:app", "--no-access-log"]
        host = subprocess.Popen(
            [*command, "--fd", str(listener.fileno())],
            pass_fds=[listener.fileno()],
            cwd=Path(__file__).parents[2],
            env=clean_environment(TOOLMEND_UPSTREAM=api.url, TOOLMEND_AUDIT=str(tmp_path / "audit.db")),
            stdout=subprocess.PIPE,
        )
        try:
            assert httpx.get(url, timeout=60).text == "My application"
            with anthropic.Anthropic(base_url=f"{url}/claude/app/shop", api_key="key") as client:
                with client.messages.stream(**REQUEST) as stream:
                    assert stream.get_final_text() == "The tools said: A lighthouse"
                batch = client.messages.batches.create(requests=[{"custom_id": "a", "params": REQUEST}])
                assert [line.result.type for line in client.messages.batches.results(batch.id)] == [
                    "succeeded"
                ]
        finally:
            host.terminate()
            log = host.communicate(timeout=30)[0]
    records = [event for event in map(json.loads, log.splitlines()) if event["event"] == "exchange"]
    assert [record["app"] for record in records] == ["shop"] * 4
    with closing(sqlite3.connect(tmp_path / "audit.db")) as store:
        assert store.execute("select count(*) from exchanges").fetchone() == (4,)
