import pytest

from toolmend.wire.models import binds_thinking, takes_system_messages


@pytest.mark.parametrize(
    ("answer", "models"),
    [
        (
            True,
            "claude-opus-4-8 claude-opus-4-10 claude-sonnet-5-6 claude-haiku-5-5 claude-fable-5-2",
        ),
        (False, "claude-opus-4-7 claude-opus-4-20250514 claude-haiku-4-5-20251001 claude-3-5-sonnet-latest"),
        (None, "claude-sonnet-5 claude-sonnet-5-20260601 claude-nova-6 my-alias"),
    ],
)
def test_support_for_system_messages(answer, models):
    assert [takes_system_messages(model) for model in models.split()] == [answer] * len(models.split())


@pytest.mark.parametrize(
    ("answer", "models"),
    [
        (True, "claude-opus-5-5 claude-opus-5-10 us.anthropic.claude-fable-5-1-v1:0 claude-nova-6"),
        (False, "claude-opus-5 claude-opus-4-10 claude-sonnet-5-20260601 claude-fable-5 claude-3-7-sonnet x"),
    ],
)
def test_which_models_bind_thinking(answer, models):
    assert [binds_thinking(model) for model in models.split()] == [answer] * len(models.split())
