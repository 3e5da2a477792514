"""The exact bytes of every repair.

Live conversations hold thinking that is bound to them. If this fails, the change breaks those conversations:
undo it. Only a new case may be added to the file, with UPDATE_GOLDEN=1.
"""

import json
import os
from pathlib import Path

import pytest

import toolmend
from tests.engine.test_field_cases import CASES
from toolmend.cli.rules import example_policy
from toolmend.rules.catalogue import RULES
from toolmend.rules.helpers import examples as ex

FILE = Path(__file__).parents[1] / "data/golden-repairs.json"
MCP_CALL = {"type": "mcp_tool_use", "id": "mcptoolu_1", "name": "find", "server_name": "docs", "input": {}}

REQUESTS = {
    **{
        f"rule/{name}": (rule.example, example_policy(rule))
        for name, rule in RULES.items()
        if rule.repair and rule.check
    },
    **{
        f"field/{case['name']}": (case["request"], None)
        for case in CASES
        if case["expect"].startswith("repair")
    },
    "empty-user-turn": (ex.request(ex.assistant("Hi."), ex.user()), None),
    "empty-orphan": (ex.request(ex.assistant("Hi."), ex.user(ex.result(content=""))), None),
    "abandoned-mcp-call": (ex.request(ex.assistant(MCP_CALL), ex.user("Well?")), None),
}


def test_every_repair_has_its_bytes_on_file():
    golden = json.loads(FILE.read_text())
    if os.environ.get("UPDATE_GOLDEN"):
        fresh = {name: toolmend.review(*given).body.decode() for name, given in REQUESTS.items()}
        golden = {**fresh, **golden}
        FILE.write_text(json.dumps(golden, indent=1, sort_keys=True) + "\n")
    assert golden.keys() == REQUESTS.keys()


@pytest.mark.parametrize("name", REQUESTS)
def test_the_repair_has_not_changed(name):
    assert toolmend.review(*REQUESTS[name]).body.decode() == json.loads(FILE.read_text())[name]
