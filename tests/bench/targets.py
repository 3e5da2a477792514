"""The proxies under test, each a real process tree whose CPU and memory can be read. Linux only."""

import asyncio
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.proxy import clean_environment
from tests.support.services import accepts, free_port, program

ROOT = Path(__file__).parents[2]
LITELLM = "litellm[proxy]==1.108.22"

_NGINX = """
daemon off; worker_processes 1; worker_rlimit_nofile 16384; pid nginx.pid; error_log stderr;
events { worker_connections 8192; }
http {
  access_log off; client_max_body_size 128m; client_body_buffer_size 1m; keepalive_requests 1000000;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp;
  upstream api { server 127.0.0.1:%d; keepalive 64; keepalive_requests 1000000; }
  server {
    listen 127.0.0.1:%d backlog=4096;
    proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off;
    location / { proxy_pass %s://api; }
  }
}
"""


class Target:
    path = "/v1/messages"

    def __init__(self):
        self._scratch = tempfile.TemporaryDirectory(prefix="toolmend-bench-")
        self.folder = Path(self._scratch.name)
        self.folder.chmod(0o755)
        self.port = free_port()
        self.command, self.env = [], {}

    async def __aenter__(self):
        began = time.monotonic()
        with (self.folder / "stdout").open("wb") as out, (self.folder / "stderr").open("wb") as err:
            self.process = subprocess.Popen(
                list(map(str, self.command)), stdout=out, stderr=err, env=clean_environment(**self.env)
            )
        while not await self._ready():
            assert self.process.poll() is None and time.monotonic() < began + 180, (
                self.folder / "stderr"
            ).read_text()
            await asyncio.sleep(0.005)
        self.start_seconds = time.monotonic() - began
        return self

    async def _ready(self):
        return accepts(self.port)

    async def stop(self):
        self.process.terminate()
        try:
            await asyncio.to_thread(self.process.wait, 20)
        except subprocess.TimeoutExpired:
            self.process.kill()

    async def __aexit__(self, *error):
        await self.stop()
        self._scratch.cleanup()

    def _tree(self):
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def cpu_seconds(self):
        """User and system time of every thread, from each process's CPU clock, which counts nanoseconds."""
        return sum(time.clock_gettime(~process.pid << 3 | 2) for process in self._tree())

    def resident_bytes(self):
        return sum(process.memory_info().rss for process in self._tree())

    def forget_peak(self):
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def peak_bytes(self):
        """Of the first process, since `forget_peak`."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def descriptors(self):
        return sum(process.num_fds() for process in self._tree())


class Toolmend(Target):
    def __init__(self, upstream, *flags, module="toolmend"):
        super().__init__()
        self.admin_port = free_port()
        self.command = [
            sys.executable,
            "-m",
            module,
            "serve",
            "--upstream",
            upstream.url,
            "--port",
            self.port,
        ]
        self.command += [
            "--admin-port",
            self.admin_port,
            "--audit",
            self.folder / "audit.db",
            "--grace-period",
            2,
            *flags,
        ]

    async def admin(self, path):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.admin_port)
        with contextlib.closing(writer):
            writer.write(f"GET {path} HTTP/1.0\r\nhost: 127.0.0.1\r\n\r\n".encode())
            return await reader.read()

    async def _ready(self):
        return accepts(self.admin_port) and b" 200 " in await self.admin("/readyz")


class Released(Toolmend):
    """An earlier commit's code, with today's dependencies."""

    def __init__(self, upstream, commit):
        super().__init__(upstream)
        archive = subprocess.run(
            ["git", "archive", commit, "proxy"], cwd=ROOT, check=True, stdout=subprocess.PIPE
        )
        subprocess.run(["tar", "-x", "-C", self.folder], input=archive.stdout, check=True)
        self.env = {"PYTHONPATH": str(self.folder / "proxy")}


class Nginx(Target):
    def __init__(self, upstream):
        super().__init__()
        (self.folder / "nginx.conf").write_text(
            _NGINX % (upstream.port, self.port, upstream.url.partition(":")[0])
        )
        self.command = [program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]


class LiteLLM(Target):
    ROUTES = ("/v1/messages", "/anthropic/v1/messages")

    def __init__(self, upstream):
        super().__init__()
        parameters = f"{{model: anthropic/claude-opus-5-6, api_base: '{upstream.url}', api_key: sk-bench}}"
        config = f"model_list: [{{model_name: claude-opus-5-6, litellm_params: {parameters}}}]\n"
        (self.folder / "config.yaml").write_text(config + "general_settings: {master_key: sk-bench}\n")
        self.command = [
            self._install(),
            "--config",
            self.folder / "config.yaml",
            "--host",
            "127.0.0.1",
            "--port",
            self.port,
        ]
        # Its own copies of what it would download, and a dead end for anything else that it tries.
        nowhere = f"http://127.0.0.1:{free_port()}"
        local = (
            "MODEL_COST_MAP",
            "ANTHROPIC_BETA_HEADERS",
            "BLOG_POSTS",
            "POLICY_TEMPLATES",
            "AUTOROUTER_PRESETS",
        )
        self.env = {f"LITELLM_LOCAL_{name}": "True" for name in local}
        self.env |= {
            "ANTHROPIC_API_BASE": upstream.url,
            "ANTHROPIC_API_KEY": "sk-bench",
            "LITELLM_LOG": "ERROR",
        }
        self.env |= {"HTTPS_PROXY": nowhere, "NO_PROXY": "127.0.0.1,localhost"}

    @staticmethod
    def _install():
        home = Path(os.environ.get("LITELLM_VENV", ROOT / "build/litellm"))
        if not (home / "bin/litellm").exists():
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run([home / "bin/pip", "install", "-q", LITELLM], check=True)
        return home / "bin/litellm"
