import time
from contextlib import contextmanager

import pytest

from tests.support.in_process import InProcess
from tests.support.policies import policy, request
from tests.support.upstream import message

UPSTREAM_KEY = "sk-ant-the-organisations-key"


class Gateway(InProcess):
    def __init__(self, capfd, **options):
        super().__init__(capfd, **options)
        self.answer = self.routes.route().respond(json=message())

    def post(self, key, headers=None, **fields):
        return self.send(
            "/v1/messages", headers={"x-api-key": key, **(headers or {})}, json=request(**fields)
        )

    def statuses(self, *keys, **fields):
        return [self.post(key, **fields).status_code for key in keys]


@pytest.fixture(autouse=True)
def _clear_of_midnight():
    left = -time.time() % 86400
    time.sleep(left if left < 30 else 0)


@pytest.fixture
def gateway(capfd, monkeypatch):
    """`with gateway(POLICY_KEYS, **options)`: a proxy in this process, with an upstream key."""
    monkeypatch.setenv("TOOLMEND_UPSTREAM_KEY", UPSTREAM_KEY)

    @contextmanager
    def running(keys, **options):
        with Gateway(capfd, policy=policy(**keys), **options) as proxy:
            yield proxy

    return running
