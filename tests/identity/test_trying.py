"""The keys for identity and budgets in `policy test`, `replay` and the middleware."""

import json

import anthropic
import pytest
from click.testing import CliRunner
from structlog.testing import capture_logs

import toolmend
from tests.identity.test_budgets import PRICES, budget
from tests.identity.test_teams import COMPANY, OIDC
from tests.support.policies import policy, policy_text, request
from toolmend.cli import main


def test_cases_can_give_groups_and_what_has_been_spent(tmp_path):
    fable = {"model": "claude-fable-5"}
    personal = {"team": "data", "spent": {"per_user": {"dollars_per_day": 12.5}}}
    passing = [
        {"groups": ["staff", "ML"], "team": "research", "request": fable, "expect": "allow"},
        {"team": "data", "request": fable, "expect": "deny"},
        {"groups": [], "expect": "deny", "rule": "no-team"},
        {"groups": ["ml"], "spent": {"dollars_per_month": 500}, "expect": "deny", "rule": "limit"},
        {"team": "data", "spent": {"dollars_per_month": 3999.99}, "expect": "allow"},
        {**personal, "user": "ana@corp.example", "expect": "deny"},
        {**personal, "expect": "allow"},
    ]
    failing = {"groups": ["ml"], "team": "data", "expect": "allow"}
    cases = [{"name": f"case {number}", **case} for number, case in enumerate([*passing, failing])]
    (tmp_path / "policy.yaml").write_text(policy_text(**COMPANY))
    (tmp_path / "policy.test.yaml").write_text(json.dumps({"cases": cases}))
    said = CliRunner().invoke(main, ["policy", "test", str(tmp_path / "policy.yaml")]).output
    assert said.endswith(
        "FAIL case 7: its groups give the team `research`, not `data`\n7 passed, 1 failed.\n"
    )


def test_replay_tries_limits_and_prices_on_records_with_no_content(gateway, tmp_path):
    store = tmp_path / "audit.db"
    with gateway(budget(dollars_per_day=4), audit=store) as proxy:
        assert proxy.statuses("ana", "ana", "ana", "bo", "bo") == [200] * 4 + [429]

    def replay(keys, *flags):
        (tmp_path / "candidate.yaml").write_text(policy_text(**keys))
        arguments = ["replay", "--audit", str(store), "--policy", str(tmp_path / "candidate.yaml"), *flags]
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
        return result.output

    def outcome(keys):
        found = json.loads(replay(keys, "--format", "json"))
        return [(each["new"], each["lifted"]) for each in found["rules"]], found["refused"], found["cost_usd"]

    assert outcome(budget(dollars_per_day=4)) == ([(0, 0)], 1, 4)
    assert outcome(budget(per_user={"dollars_per_day": 2})) == ([(1, 1)], 1, 3)
    assert outcome(budget(requests_per_minute=2)) == ([(2, 0)], 3, 2)
    doubled = budget(dollars_per_day=4) | {"prices": {"claude-*": {"input": 80_000, "output": 160_000}}}
    assert outcome(doubled) == ([(2, 0)], 3, 4)
    assert "would have cost $8.00, against $4.00 on record" in replay({"prices": doubled["prices"]})


def test_the_middleware_prices_and_labels_and_warns_of_the_rest(upstream):
    identity = OIDC | {"label_from": ["metadata.user_id"]}
    defaults = {"limits": {"per_user": {"dollars_per_day": 1}}, "models": {"deny": ["claude-fable-*"]}}
    with pytest.warns(UserWarning, match=r"needs the proxy: identity\.oidc, limits\."):
        hook = toolmend.middleware(policy(identity=identity, prices=PRICES, team_defaults=defaults))
    with (
        anthropic.Anthropic(base_url=upstream.url, api_key="k", middleware=[hook]) as client,
        capture_logs() as logs,
    ):
        client.messages.create(**request(metadata={"user_id": "ana"}))
        with pytest.raises(anthropic.PermissionDeniedError):
            client.messages.create(**request(model="claude-fable-5"))
    assert (logs[0]["user"], logs[0]["user_verified"], logs[0]["cost_usd"]) == ("ana", False, 1)
