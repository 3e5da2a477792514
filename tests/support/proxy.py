"""A real `toolmend serve` process on loopback."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

API_KEY = "sk-ant-test-key"


def eventually(probe, timeout=15.0):
    """The first true value that `probe` gives. The timeout is a guard against hangs, not a speed test."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def clean_environment(**extra):
    ours = ("TOOLMEND_", "ANTHROPIC_", "OTEL_")
    kept = {
        k: v for k, v in os.environ.items() if not k.startswith(ours) and not k.upper().endswith("_PROXY")
    }
    return {**kept, **extra}


class RunningProxy:
    """Use it in a `with`. `policy` is YAML text; `self.policy_file` can be rewritten."""

    def __init__(self, upstream, *flags, policy=None, env=None):
        assert re.match(r"https?://(127\.|localhost)", upstream), "tests stay on loopback"
        self._scratch = tempfile.TemporaryDirectory(prefix="toolmend-test-")
        self.folder = Path(self._scratch.name)
        self.policy_file = self.folder / "policy.yaml"
        self.audit_file = self.folder / "audit.db"
        # A later flag overrides an earlier one, so `flags` can replace any of these.
        command = [sys.executable, "-m", "toolmend", "serve", "--upstream", upstream, "--port", "0"]
        command += ["--admin-port", "0", "--audit", str(self.audit_file), "--grace-period", "5"]
        if policy is not None:
            self.policy_file.write_text(policy)
            command += ["--policy", str(self.policy_file)]
        self._log, self._errors = self.folder / "stdout", self.folder / "stderr"
        with self._log.open("wb") as out, self._errors.open("wb") as err:
            self.process = subprocess.Popen(
                [*command, *map(str, flags)], stdout=out, stderr=err, env=clean_environment(**(env or {}))
            )
        self.http = httpx.Client(timeout=30, trust_env=False, headers={"x-api-key": API_KEY})
        try:
            self.url, self.admin_url = eventually(self._addresses, 30)
            self.http.base_url = self.url
            self.http.get(f"{self.admin_url}/healthz").raise_for_status()
        except BaseException:
            self.__exit__()
            raise

    def _addresses(self):
        assert self.process.poll() is None, self.stderr
        return (found := re.search(r"BASE_URL=(\S+)\n.*metrics: (\S+)\n", self.stderr)) and found.groups()

    @property
    def stderr(self):
        return self._errors.read_text()

    @property
    def stdout(self):
        return self._log.read_text()

    def events(self, name="exchange"):
        lines = [json.loads(line) for line in self.stdout.split("\n")[:-1]]
        return [line for line in lines if line["event"] == name]

    def record(self, reply):
        """The log record for a response, or for a request id."""
        request_id = reply if isinstance(reply, str) else reply.headers["toolmend-request-id"]
        return eventually(lambda: [each for each in self.events() if each["request_id"] == request_id])[0]

    def sdk(self, **options):
        import anthropic  # it takes seconds, and the process that only hands out tests never needs it

        return anthropic.Anthropic(**{"base_url": self.url, "api_key": API_KEY, "max_retries": 0, **options})

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.http.close()
        self.stop()
        self._scratch.cleanup()
