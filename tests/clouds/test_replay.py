"""Stored cloud traffic is replayed as that platform's, with the model that its path named."""

import json

import pytest
from click.testing import CliRunner

from tests.support.in_process import InProcess
from tests.support.policies import policy, policy_text, turn
from tests.support.upstream import message
from toolmend.cli import main
from toolmend.wire.platforms import as_token_count

BEDROCK = "/model/us.anthropic.claude-opus-5-v1:0"
VERTEX = "/v1/projects/p/locations/l/publishers/anthropic/models/claude-opus-5@20260101:rawPredict"


@pytest.mark.parametrize(("denied", "refused"), [("claude-haiku-*", 0), ("claude-opus-*", 3)])
def test_a_model_list_judges_the_model_in_the_path(capfd, tmp_path, denied, refused):
    audit, candidate = str(tmp_path / "audit.db"), tmp_path / "new.yaml"
    body = json.dumps({"anthropic_version": "any", "max_tokens": 9, "messages": [turn("user", "Hi")]})
    with InProcess(capfd, audit=audit, policy=policy(audit={"content": "bodies"})) as proxy:
        proxy.routes.post().respond(json=message())
        proxy.send(f"{BEDROCK}/invoke", content=body)
        proxy.send(f"{BEDROCK}/count-tokens", content=as_token_count(body.encode()))
        proxy.send(VERTEX, content=body)
    candidate.write_text(policy_text(models={"deny": [denied]}))
    run = CliRunner().invoke(
        main, ["replay", "--policy", str(candidate), "--audit", audit, "--format", "json"]
    )
    counts = json.loads(run.stdout)
    assert (counts["replayed"], counts["refused"], counts["different"]) == (3, refused, refused)
