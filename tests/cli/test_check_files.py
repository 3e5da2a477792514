"""`toolmend check` on the files that people have at hand."""

import json
import logging
import pprint
from pathlib import Path

import anthropic
import pytest
from anthropic.types import TextBlock, ToolUseBlock

from tests.cli.test_check import BROKEN, MENDED, check, found

# Written by Claude Code 2.1.358 against the stand-in API. Its prose and unused fields are taken out.
TRANSCRIPT = (Path(__file__).parents[1] / "data/claude-code-transcript.jsonl").read_text().splitlines()
FAULT = ("result-not-first", "messages.2.content.0")


def with_sdk_blocks():
    first, calling, last = BROKEN["messages"]
    blocks = [TextBlock(type="text", text='It\'s <b> "x" (\n'), ToolUseBlock(**calling["content"][0])]
    return [first, {"role": "assistant", "content": blocks}, last]


@pytest.mark.parametrize(
    "text",
    [
        repr(BROKEN),
        repr(BROKEN["messages"]),
        repr(with_sdk_blocks()),
        repr({**BROKEN, "stream": False, "top_k": -1, "metadata": anthropic.NOT_GIVEN}),
        repr({**BROKEN, "system": anthropic.omit}),
        f"The messages so far: {with_sdk_blocks()}",
        f"[2026-01-01 10:00] it's sending {BROKEN}\nBadRequestError: 400 - {{'type': 'error', 'at': now()}}",
        f"2026-01-01 DEBUG:root:{pprint.pformat(BROKEN['messages'], indent=4)}",
        pprint.pformat(with_sdk_blocks(), width=20).replace("\n", "\r\n"),
        f"messages = {BROKEN['messages']}\n\n",
        json.dumps(json.dumps(BROKEN, indent=2)),
        json.dumps({"time": 1, "body": json.dumps(BROKEN)}),
        json.dumps({"request": {"body": json.dumps(json.dumps(BROKEN))}}),
        json.dumps(repr(BROKEN)),
        repr(json.dumps(BROKEN, indent=2)),
        repr(json.dumps(BROKEN).encode()),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_other_forms_give_the_same_finding(text, encoding):
    assert found(text.encode(encoding)) == [(1, *FAULT)]
    assert check(text).exit_code == 1


def test_each_printed_request_is_checked_and_fixed_as_json():
    printed = f"{MENDED}\n\n{BROKEN}\n"
    assert found(printed) == [(3, *FAULT)]
    assert list(map(json.loads, check(printed, "--fix").stdout.splitlines())) == [MENDED, MENDED]


@pytest.mark.parametrize("form", ["[%(asctime)s - %(name)s - %(levelname)s] ", "%(asctime)s ", ""])
def test_the_sdks_debug_log(upstream, caplog, form):
    client = anthropic.Anthropic(base_url=upstream.url, api_key="k")
    with caplog.at_level(logging.DEBUG, "anthropic"):
        client.messages.create(**MENDED)
        client.models.list()
        client.beta.messages.create(**{**BROKEN, "messages": with_sdk_blocks()}, timeout=9)
    lines = [logging.Formatter(f"{form}%(message)s").format(record) for record in caplog.records]
    last = max(number for number, line in enumerate(lines, 1) if "Request options" in line)
    assert found("\n".join(lines)) == [(last, *FAULT)]
    assert "2 requests checked" in check("\n".join(lines)).stdout
    cut = check("\n".join([lines[0][:-40], *lines[1:]]))
    assert "line 1: not readable" in cut.stderr and "1 request checked" in cut.stdout


def test_a_bedrock_clients_log_names_its_model_in_the_url(upstream, caplog):
    client = anthropic.AnthropicBedrock(base_url=upstream.url, api_key="k", aws_region="eu-west-1")
    prefilled = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Well"}]
    with caplog.at_level(logging.DEBUG, "anthropic"):
        client.messages.create(model="eu.anthropic.claude-opus-5-v1:0", max_tokens=9, messages=prefilled)
    assert [rule for _, rule, _ in found(caplog.text)] == ["prefill"]


@pytest.mark.parametrize(
    "code", ["open({path}, 'w')", "__import__('pathlib').Path({path}).touch()", "f(x=open({path}, 'w'))"]
)
def test_nothing_is_evaluated(tmp_path, code):
    content = code.format(path=repr(str(tmp_path / "ran")))
    outcome = check(f"[{{'role': 'user', 'content': {content}}}]")
    assert outcome.exit_code == 2 and "holds code" in outcome.stderr and not list(tmp_path.iterdir())


def test_a_transcript_is_joined_into_its_last_request():
    messages = json.loads(check("\n".join(TRANSCRIPT), "--fix").stdout)["messages"]
    assert [[block["type"] for block in each["content"]] for each in messages[:3]] == [
        ["text"],
        ["thinking", "tool_use", "tool_use"],
        ["tool_result", "tool_result"],
    ]
    assert messages[-1]["content"][0]["content"] == "three"
    assert found("\r\n".join(TRANSCRIPT)) == []


@pytest.mark.parametrize("lost", ['"content": "one"', '"content": "two"'])
def test_a_transcript_that_lost_a_result_shows_the_line_of_its_turn(lost):
    outcome = check("\n".join(line for line in TRANSCRIPT if lost not in line))
    turn = next(number for number, line in enumerate(TRANSCRIPT, 1) if '"type": "assistant"' in line)
    assert outcome.exit_code == 1 and "error[missing-result]" in outcome.stdout
    assert f"stdin:{turn}: messages.1" in outcome.stdout


def test_a_rewind_and_a_compaction_leave_old_branches_behind():
    def entry(parent):
        said = {"role": "user", "content": "Anew."}
        return json.dumps({"type": "user", "uuid": "new", "parentUuid": parent, "message": said})

    damaged = [line for line in TRANSCRIPT if '"content": "three"' not in line]
    done = next(json.loads(line)["uuid"] for line in damaged if '"text": "Done."' in line)
    assert [
        check("\n".join([*damaged, *more])).exit_code for more in ([entry("?")], [entry(done)], [entry(None)])
    ] == [1, 0, 0]


@pytest.mark.parametrize(
    "data",
    [
        "name,age\n" + "ana,7\n" * 50,
        '{"level": "info", "event": "started"}\n' * 50,
        "[2026-01-01] started\n[2026-01-01] it's over\n" * 50,
        "# Notes\n\n[a link](b)\n{x}\n" * 50,
        "1\n2\n" * 50,
        "{'a': 1}\n" * 50,
        "[{'a': " * 5000,
        "cut {'role': [\n" * 5000,
        "[" * 5000 + "'a'" + "]" * 5000,
        json.dumps(MENDED)[:-1] + ",}",
        b"\x89PNG\r\n\x1a\n\xff\xfe",
    ],
    ids=lambda data: repr(data[:12]),
)
def test_any_other_file_gets_one_message(data):
    outcome = check(data)
    assert outcome.exit_code == 2 and not outcome.stdout
    assert outcome.stderr.count("\n") == 1 and "ANTHROPIC_LOG=debug" in outcome.stderr
