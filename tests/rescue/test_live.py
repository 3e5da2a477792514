"""`make live`, against the stand-in and a scripted upstream only."""

import pytest
from click.testing import CliRunner

from tests.live.__main__ import main


def live(url, *arguments, **env):
    env = {"CI": None, "ANTHROPIC_API_KEY": "k", **env}
    return CliRunner().invoke(main, ["--upstream", url, *arguments], env=env)


def test_the_stand_in_agrees_with_every_rule(api):
    run = live(api.url)
    assert run.exit_code == 0, run.output
    assert run.output.startswith(f"This sends about {len(api.received)} small requests to {api.url}")
    assert "roughly $" in run.output and " 0 disagree, 0 not judged" in run.output


def refusing(message, status=400):
    return lambda peer: peer.reply({"error": {"type": "invalid_request_error", "message": message}}, status)


@pytest.mark.parametrize(
    ("script", "line"),
    [
        (None, "DISAGREES   media-label, as it is: the API takes it"),
        (refusing("New words."), "as it is: refused in words that the rule does not list: New words."),
        (refusing("New words."), "DISAGREES   media-label, repaired: refused: New words."),
        (refusing("Overloaded", 529), "no answer   media-label: 529 Overloaded"),
        (refusing("invalid x-api-key", 401), "The key was refused: 401"),
    ],
)
def test_it_prints_where_the_api_differs(script, line, upstream):
    upstream.script = script or upstream.script
    run = live(upstream.url, "media-label")
    assert run.exit_code == 1 and line in run.output


@pytest.mark.parametrize(
    ("env", "why"), [({"CI": "true"}, "never runs in CI"), ({"ANTHROPIC_API_KEY": None}, "Set ")]
)
def test_it_sends_nothing_in_ci_or_without_a_key(env, why, upstream):
    run = live(upstream.url, **env)
    assert run.exit_code == 1 and why in run.output and not upstream.requests
