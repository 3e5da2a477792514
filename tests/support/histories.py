"""Random conversations, and random ways of breaking them.

Every piece of content carries a token that says who wrote it: `USER1.`, `MODEL2.`, `TOOL3.`, `APP4.`.
"""

import copy
import itertools

import toolmend

KEY = "property-test-key"
LISTED = "Answer in Portuguese."
MODELS = ("claude-opus-5-6", "claude-opus-5-6", "claude-sonnet-4-6")
TOOLS = [
    *(
        {"name": name, "description": f"Use it to {name}.", "input_schema": {"type": "object"}}
        for name in ("look", "act")
    ),
    {"type": "web_search_20250305", "name": "web_search"},
    {"type": "wait_20261101", "name": "wait"},
    {"type": "computer_toolset_20260801"},
]


class Conversation:
    """Valid when made. `damage` then applies faults, which may interact."""

    def __init__(self, random):
        self.random = random
        self._numbers = itertools.count(1)
        self.model = random.choice(MODELS)
        self.tools = copy.deepcopy(TOOLS)
        self.messages = [self._prompt()]
        self._running, self._waiting = [], None
        for _ in range(random.randint(1, 4)):
            self._add_round()

    @property
    def request(self):
        return {"model": self.model, "max_tokens": 64, "tools": self.tools, "messages": self.messages}

    def _chance(self, probability):
        return self.random.random() < probability

    def _token(self, author):
        return f"{author}{next(self._numbers)}."

    def _text(self, author):
        return {"type": "text", "text": self._token(author)}

    def _image(self):
        return {
            "type": "image",
            "source": {"type": "url", "url": f"https://example.com/{self._token('TOOL')}"},
        }

    def _prompt(self):
        return {"role": "user", "content": self._token("USER") if self._chance(0.5) else [self._text("USER")]}

    def _call(self):
        name = self.random.choice(("look", "act"))
        call = {
            "type": "tool_use",
            "id": f"toolu_{next(self._numbers)}",
            "name": name,
            "input": {"q": self._token("MODEL")},
        }
        return {**call, "name": "screenshot", "toolset_name": "computer"} if self._chance(0.1) else call

    def _result(self, call):
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": self._token("TOOL")}
        if "toolset_name" in call:
            result["toolset_name"] = call["toolset_name"]
        if self._chance(0.2):
            result["is_error"] = True
        elif self._chance(0.3):
            result["content"] = [self._text("TOOL"), *([self._image()] if self._chance(0.5) else [])]
        return result

    def _add_round(self):
        said = [self._server_result(self._waiting)] if self._waiting else []
        self._waiting = None
        if self._chance(0.4):
            said.append({"type": "thinking", "thinking": self._token("MODEL"), "signature": "c2ln"})
        calls = [self._call() for _ in range(self.random.randint(0, 3))]
        if not calls or self._chance(0.5):
            said.append(self._text("MODEL"))
        if self._chance(0.25):
            search = f"srvtoolu_{next(self._numbers)}"
            said.append({"type": "server_tool_use", "id": search, "name": "web_search", "input": {}})
            if calls and self._chance(0.6):
                self._waiting = search
            else:
                said.append(self._server_result(search))
        self.messages.append({"role": "assistant", "content": said + calls})
        self._answer(calls)

    def _server_result(self, call_id):
        return {"type": "web_search_tool_result", "tool_use_id": call_id, "content": []}

    def _answer(self, calls):
        results = [self._result(call) for call in calls]
        finished, self._running = [self._result(call) for call in self._running], []
        for call, result in zip(calls, results, strict=True):
            may_run_on = self.model == MODELS[0] and "is_error" not in result and "toolset_name" not in call
            if may_run_on and self._chance(0.15):
                result["status"] = "running"
                self._running.append(call)
        self.random.shuffle(results)
        blocks = results + finished
        if not self._waiting and (not blocks or self._chance(0.3)):
            blocks.append(self._text("USER"))
        self.messages.append({"role": "user", "content": blocks})
        if not self._waiting and self.model == MODELS[0] and self._chance(0.2):
            self.messages.append({"role": "system", "content": [self._text("APP")]})

    def damage(self, count):
        faults = [getattr(self, name) for name in dir(self) if name.startswith("break_")]
        for _ in range(count):
            self.random.choice(faults)()
        return self

    def _blocks(self, index):
        message = self.messages[index]
        if isinstance(message["content"], str):
            message["content"] = [{"type": "text", "text": message["content"]}]
        return message["content"]

    def _pick(self, *kinds):
        """A list of blocks and a position in it. With no such block, a scratch one takes the damage."""
        places = [
            (message["content"], position)
            for message in self.messages
            if isinstance(message["content"], list)
            for position, block in enumerate(message["content"])
            if block["type"] in kinds
        ]
        scratch = {"type": kinds[0], "id": "x", "tool_use_id": "x", "name": "x", "input": {}, "content": "x"}
        return self.random.choice(places) if places else ([scratch], 0)

    def _one(self, *kinds):
        blocks, position = self._pick(*kinds)
        return blocks[position]

    def _insert(self, block, *roles):
        indexes = [index for index, message in enumerate(self.messages) if message["role"] in roles]
        if indexes:
            blocks = self._blocks(self.random.choice(indexes))
            blocks.insert(self.random.randint(0, len(blocks)), block)

    def _insert_message(self, message):
        self.messages.insert(self.random.randint(0, len(self.messages)), message)

    def break_with_text(self):
        self._insert(self._text("USER"), "user")

    def break_with_message(self):
        self._insert_message(self._prompt())

    def break_with_system_message(self):
        self._insert_message({"role": "system", "content": self._token("APP")})

    def break_with_empty_message(self):
        self._insert_message({"role": self.random.choice(("user", "assistant")), "content": []})

    def break_with_empty_text(self):
        self._insert({"type": "text", "text": ""}, "user", "assistant")

    def break_by_splitting(self):
        index = self.random.randrange(len(self.messages))
        blocks = self._blocks(index)
        if len(blocks) > 1:
            cut = self.random.randrange(1, len(blocks))
            role = self.messages[index]["role"]
            self.messages[index : index + 1] = [
                {"role": role, "content": part} for part in (blocks[:cut], blocks[cut:])
            ]

    def break_by_dropping(self):
        blocks, position = self._pick("tool_result", "tool_use")
        if len(blocks) < 2 or blocks[position]["type"] == "tool_result" or blocks[-2]["type"] != "thinking":
            del blocks[position]

    def break_by_trimming(self):
        del self.messages[: self.random.randrange(len(self.messages))]

    def break_by_stopping(self):
        if len(self.messages) > 2:
            self.messages.pop()

    def break_by_moving_a_result(self):
        blocks, position = self._pick("tool_result")
        self._insert(blocks.pop(position), "user")

    def break_by_keeping_results_with_calls(self):
        index = self.random.randrange(len(self.messages))
        if index and (self.messages[index - 1]["role"], self.messages[index]["role"]) == (
            "assistant",
            "user",
        ):
            blocks = self._blocks(index)
            if blocks and blocks[0]["type"] == "tool_result":
                self._blocks(index - 1).append(blocks.pop(0))

    def break_with_second_result(self):
        blocks, position = self._pick("tool_result")
        twin = self._result({"id": blocks[position]["tool_use_id"]})
        blocks.insert(
            self.random.randint(0, len(blocks)),
            twin if self._chance(0.7) else copy.deepcopy(blocks[position]),
        )

    def break_with_copied_call(self):
        blocks, position = self._pick("tool_use")
        blocks.append(copy.deepcopy(blocks[position]))

    def break_with_result_for_server_call(self):
        self._insert(self._result(self._one("server_tool_use")), "user")

    def break_an_id(self):
        old = self._one("tool_use")["id"]
        new = self.random.choice(("", "call_0", f"functions.look:{next(self._numbers)}"))
        self._rename(old, new)

    def break_a_server_id(self):
        self._rename(self._one("server_tool_use")["id"], f"search.{next(self._numbers)}")

    def _rename(self, old, new):
        for message in self.messages:
            for block in message["content"] if isinstance(message["content"], list) else ():
                block.update({key: new for key in ("id", "tool_use_id") if block.get(key) == old})

    def break_content(self):
        token = self._token("TOOL")
        odd = (
            {"value": token},
            [token, 3],
            7,
            "",
            [],
            [{"type": "text", "text": ""}],
            [token, self._image()],
            f"{token}\ud83d",
        )
        self._one("tool_result")["content"] = self.random.choice(odd)

    def break_flags(self):
        result = self._one("tool_result")
        result["is_error"] = self._chance(0.7)
        if self._chance(0.3):
            result.setdefault("status", "completed")

    def break_toolset_name(self):
        self._one("tool_result").pop("toolset_name", None)

    def break_a_call(self):
        token = self._token("MODEL")
        faults = (
            {"input": token},
            {"input": f'{{"q": "{token}"}}'},
            {"input": []},
            {"name": token + "x" * 200},
        )
        self._one("tool_use").update(self.random.choice(faults))

    def break_with_stray_key(self):
        self._one("text", "tool_use", "tool_result")["index"] = 0

    def break_with_markers(self):
        for _ in range(self.random.randint(1, 5)):
            marker = {"type": "ephemeral", **({"ttl": "1h"} if self._chance(0.4) else {})}
            self._one("text", "tool_use", "tool_result")["cache_control"] = marker

    def break_with_tool_copy(self):
        self.tools.append(copy.deepcopy(TOOLS[0]))

    def break_with_instruction(self):
        result = self._one("tool_result")
        if isinstance(result["content"], str):
            signed = toolmend.instruction(self._token("APP"), tool="look", key=KEY)
            forged = toolmend.instruction(self._token("TOOL"), tool="look", key="another key")
            result["content"] += "\n" + self.random.choice((signed, forged, LISTED))
