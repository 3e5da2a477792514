"""A model that follows a script. It understands nothing, and so shows nothing of how Claude would answer."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from toolmend.testing.checks.tools import is_custom
from toolmend.testing.errors import ApiError, new_id
from toolmend.testing.request import Json, Request, Turn

_EXAMPLES = {"string": "Lisbon", "integer": 1, "number": 1.5, "boolean": True, "array": [], "object": {}}
_QUOTED = 200


class Call(NamedTuple):
    """A tool call that the model makes."""

    name: str
    input: Json


class Failure(NamedTuple):
    """An error in place of a reply, however often the request is retried."""

    status: int
    message: str


# One assistant turn: the calls that it makes, its closing words, or an error in its place.
Step: TypeAlias = list[Call] | str | Failure


class Model:
    """With no script for the prompt, it calls the first two tools at once and then quotes their results."""

    def __init__(self) -> None:
        self._scripts: dict[str, tuple[Step, ...]] = {}

    def script(self, prompt: str, *steps: Step | Call) -> None:
        for step in steps:
            calls = isinstance(step, list) and all(isinstance(call, Call) for call in step)
            if not (calls or isinstance(step, str | Call | Failure)):
                raise TypeError(f"A step is a text, a Call, a list of Calls or a Failure, not {step!r}.")
        self._scripts[prompt] = tuple([step] if isinstance(step, Call) else step for step in steps)

    def answer(self, request: Request) -> list[Json]:
        step = self._next_step(request)
        if isinstance(step, Failure):
            raise ApiError(step.status, step.message)
        choice = request.body.get("tool_choice") or {}
        if isinstance(step, str) or not step or choice.get("type") == "none":
            return [{"type": "text", "text": step if isinstance(step, str) else _summary(request.turns)}]
        calls = step[:1] if choice.get("disable_parallel_tool_use") else step
        return [{"type": "tool_use", "id": new_id("toolu"), **call._asdict()} for call in calls]

    def _next_step(self, request: Request) -> Step:
        taken = 0
        for turn in reversed(request.turns):
            taken += turn.role == "assistant"
            if turn.role != "user":
                continue
            steps = self._script_for(turn)
            if steps is not None:
                return steps[taken] if taken < len(steps) else []
            if not turn.of_type("tool_result"):
                return [] if taken else _improvised(request)
        return []

    def _script_for(self, turn: Turn) -> tuple[Step, ...] | None:
        texts = [block.data["text"].strip() for block in turn.of_type("text")]
        prompts = [text for text in texts if text in self._scripts]
        if not (prompts or turn.of_type("tool_result")):
            prompts = [prompt for prompt in self._scripts if any(prompt in text for text in texts)]
        return self._scripts[max(prompts, key=len)] if prompts else None


def _improvised(request: Request) -> list[Call]:
    forced = (request.body.get("tool_choice") or {}).get("name")
    tools = [tool for tool in request.tools if is_custom(tool) and forced in (None, tool["name"])]
    return [Call(tool["name"], _arguments(tool["input_schema"])) for tool in tools[:2]]


def _arguments(schema: Json) -> Json:
    properties = schema.get("properties") or {}
    return {name: _example(properties.get(name)) for name in schema.get("required") or ()}


def _example(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return None
    return schema["enum"][0] if schema.get("enum") else _EXAMPLES.get(str(schema.get("type")))


def _summary(turns: list[Turn]) -> str:
    results = next((turn.of_type("tool_result") for turn in reversed(turns) if turn.role == "user"), [])
    texts = [inner.data["text"] for result in results for inner in result.inner if inner.type == "text"]
    if not texts:
        return "Hello from the stand-in API."
    return "The tools said: " + "; ".join(text[:_QUOTED] for text in texts)
