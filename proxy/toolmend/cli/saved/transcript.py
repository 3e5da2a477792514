"""A Claude Code transcript, as the history that its last request was made of.

The file is a tree of entries. Each block of a reply has its own, each result hangs from its call, and a
rewind or a compaction leaves old branches behind.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from toolmend.cli.saved.found import Saved, Value


@dataclass(eq=False)
class _Entry:
    line: int
    fields: dict[str, Any]
    parent: _Entry | None

    @property
    def role(self) -> str | None:
        """None for all that is not sent to the API, such as an error that was shown."""
        said = isinstance(self.fields.get("message"), dict) and not self.fields.get("isApiErrorMessage")
        return self.fields["type"] if said and self.fields.get("type") in ("user", "assistant") else None

    @property
    def reply_id(self) -> str | None:
        return str(self.fields["message"].get("id", self.line)) if self.role == "assistant" else None

    @property
    def blocks(self) -> list[Any]:
        content = self.fields["message"].get("content")
        return content if isinstance(content, list) else [{"type": "text", "text": content}]

    @property
    def answers(self) -> set[str]:
        blocks = self.blocks if self.role == "user" else []
        return {
            str(each["tool_use_id"]) for each in blocks if isinstance(each, dict) and "tool_use_id" in each
        }


@dataclass
class Transcript:
    entries: list[_Entry] = field(default_factory=list)
    _by_id: dict[str, _Entry] = field(default_factory=dict)

    @staticmethod
    def has(value: Value) -> bool:
        parsed = value.parsed
        is_entry = isinstance(parsed, dict) and "type" in parsed and "messages" not in parsed
        return is_entry and bool({"sessionId", "parentUuid", "leafUuid", "messageId"} & parsed.keys())

    def add(self, value: Value) -> None:
        if "uuid" not in value.parsed:
            return
        fields = json.loads(value.raw.decode(errors="surrogatepass"))
        parent_id = fields.get("parentUuid", "unknown")
        # Where a line has been lost, the one before it takes its place.
        previous = self.entries[-1] if self.entries else None
        entry = _Entry(value.line, fields, self._by_id.get(str(parent_id), previous) if parent_id else None)
        self.entries.append(entry)
        self._by_id[str(fields["uuid"])] = entry

    def request(self) -> Saved | None:
        messages: list[dict[str, Any]] = []
        lines, model = [], {}
        for entry in self._history():
            if not messages or messages[-1]["role"] != entry.role:
                messages.append({"role": entry.role, "content": []})
                lines.append(entry.line)
            messages[-1]["content"] += entry.blocks
            if str(entry.fields["message"].get("model")).startswith("claude"):
                model = {"model": entry.fields["message"]["model"]}
        if messages and messages[-1]["role"] == "assistant":
            messages.pop()  # the answer to the last request
        if not messages:
            return None
        return Saved(
            lines[0], json.dumps({**model, "messages": messages}).encode(), message_lines=tuple(lines)
        )

    def _history(self) -> list[_Entry]:
        """The newest branch, with each reply whole and its results after it."""
        said = [entry for entry in self.entries if entry.role]
        own = [entry for entry in said if not entry.fields.get("isSidechain")] or said
        branch = []
        step = own[-1] if own else None
        while step:
            branch.append(step)
            step = step.parent
        answered = {call for entry in branch for call in entry.answers}
        parts: dict[str, list[_Entry]] = {}
        for entry in own:
            if entry.reply_id:
                parts.setdefault(entry.reply_id, []).append(entry)
            elif entry.answers - answered and entry.parent and entry.parent.reply_id:
                answered |= entry.answers
                parts.setdefault(entry.parent.reply_id, []).append(entry)
        history = []
        for entry in reversed(branch):
            if entry.reply_id:
                history += sorted(parts.pop(entry.reply_id, []), key=lambda part: part.role == "user")
            elif entry.role:
                history.append(entry)
        return history
