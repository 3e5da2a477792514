"""A random valid conversation, with the means to find and change its parts."""

import copy
import itertools

from tests.support.histories.damage import FAULTS

MODELS = ("claude-opus-5-6", "claude-opus-5-6", "claude-sonnet-4-6")
TOOLS = [
    *(
        {"name": name, "description": f"Use it to {name}.", "input_schema": {"type": "object"}}
        for name in ("look", "act")
    ),
    {"type": "web_search_20250305", "name": "web_search"},
    {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-5-6"},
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
        self.fields = {"max_tokens": 64}
        self.messages = [self.prompt()]
        self._running, self._waiting = [], None
        for _ in range(random.randint(1, 4)):
            self._add_round()

    @property
    def request(self):
        return {"model": self.model, **self.fields, "tools": self.tools, "messages": self.messages}

    def number(self):
        return next(self._numbers)

    def chance(self, probability):
        return self.random.random() < probability

    def token(self, author):
        return f"{author}{self.number()}."

    def text(self, author):
        return {"type": "text", "text": self.token(author)}

    def image(self):
        return {
            "type": "image",
            "source": {"type": "url", "url": f"https://example.com/{self.token('TOOL')}"},
        }

    def prompt(self):
        return {"role": "user", "content": self.token("USER") if self.chance(0.5) else [self.text("USER")]}

    def call(self):
        name = self.random.choice(("look", "act"))
        call = {
            "type": "tool_use",
            "id": f"toolu_{self.number()}",
            "name": name,
            "input": {"q": self.token("MODEL")},
        }
        return {**call, "name": "screenshot", "toolset_name": "computer"} if self.chance(0.1) else call

    def result(self, call):
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": self.token("TOOL")}
        if "toolset_name" in call:
            result["toolset_name"] = call["toolset_name"]
        if self.chance(0.2):
            result["is_error"] = True
        elif self.chance(0.3):
            result["content"] = [self.text("TOOL"), *([self.image()] if self.chance(0.5) else [])]
        return result

    def _add_round(self):
        said = [self.server_result(self._waiting)] if self._waiting else []
        self._waiting = None
        if self.chance(0.4):
            said.append({"type": "thinking", "thinking": self.token("MODEL"), "signature": "c2ln"})
        calls = [self.call() for _ in range(self.random.randint(0, 3))]
        if not calls or self.chance(0.5):
            said.append(self.text("MODEL"))
        if self.chance(0.25):
            search = f"srvtoolu_{self.number()}"
            said.append({"type": "server_tool_use", "id": search, "name": "web_search", "input": {}})
            if calls and self.chance(0.6):
                self._waiting = search
            else:
                said.append(self.server_result(search))
        self.messages.append({"role": "assistant", "content": said + calls})
        self._answer(calls)

    def server_result(self, call_id):
        return {"type": "web_search_tool_result", "tool_use_id": call_id, "content": []}

    def _answer(self, calls):
        results = [self.result(call) for call in calls]
        finished, self._running = [self.result(call) for call in self._running], []
        for call, result in zip(calls, results, strict=True):
            may_run_on = self.model == MODELS[0] and "is_error" not in result and "toolset_name" not in call
            if may_run_on and self.chance(0.15):
                result["status"] = "running"
                self._running.append(call)
        self.random.shuffle(results)
        blocks = results + finished
        if not self._waiting and (not blocks or self.chance(0.3)):
            blocks.append(self.text("USER"))
        self.messages.append({"role": "user", "content": blocks})
        if not self._waiting and self.model == MODELS[0] and self.chance(0.2):
            self.messages.append({"role": "system", "content": [self.text("APP")]})

    def damage(self, count, faults=FAULTS):
        for _ in range(count):
            self.random.choice(faults)(self)
        return self

    def blocks(self, index):
        message = self.messages[index]
        if isinstance(message["content"], str):
            message["content"] = [{"type": "text", "text": message["content"]}]
        return message["content"]

    def pick(self, *kinds):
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

    def one(self, *kinds):
        blocks, position = self.pick(*kinds)
        return blocks[position]

    def insert(self, block, *roles):
        indexes = [index for index, message in enumerate(self.messages) if message["role"] in roles]
        if indexes:
            blocks = self.blocks(self.random.choice(indexes))
            blocks.insert(self.random.randint(0, len(blocks)), block)

    def insert_message(self, message):
        self.messages.insert(self.random.randint(0, len(self.messages)), message)

    def rename(self, old, new):
        for message in self.messages:
            for block in message["content"] if isinstance(message["content"], list) else ():
                block.update({key: new for key in ("id", "tool_use_id") if block.get(key) == old})
