"""What `toolmend.middleware()` adds to a call, apart from the SDK's own work."""

import json
import os
import time
from statistics import median

import anthropic
import structlog

import toolmend


class _Clock(anthropic.Middleware):
    """Counts the CPU of all that lies inside it."""

    seconds = 0.0
    calls = 0

    def handle(self, request, call_next):
        began = time.thread_time()
        response = call_next(request)
        self.seconds += time.thread_time() - began
        self.calls += 1
        return response


def _one_round(url, bodies):
    outer, inner = _Clock(), _Clock()
    middleware = [outer, toolmend.middleware(), inner]
    with anthropic.Anthropic(base_url=url, api_key="sk-bench", middleware=middleware) as client:
        whole = 0.0
        for request in map(json.loads, bodies):
            began = time.thread_time()
            client.messages.create(**request)
            whole += time.thread_time() - began
    ours = outer.seconds - inner.seconds
    return ours / outer.calls * 1000, (whole - ours) / outer.calls * 1000


def middleware_cost(url, workload, conversations, rounds):
    """Milliseconds of CPU a call, in the middleware with its log line, and in the SDK."""
    with open(os.devnull, "w") as nowhere:
        structlog.configure(
            [structlog.processors.JSONRenderer()], logger_factory=structlog.WriteLoggerFactory(nowhere)
        )
        samples = [
            _one_round(url, (body for number in range(conversations) for body in workload.bodies(number)))
            for _ in range(rounds)
        ]
    return tuple(map(median, zip(*samples, strict=True)))
