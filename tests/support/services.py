"""Real Redis and PostgreSQL servers, each private to the test that starts it."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.proxy import eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(name):
    """The program's path. Without it, the test skips."""
    folders = [os.environ["PATH"], "/usr/sbin", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is not installed")


class Redis:
    def __init__(self):
        self._port = free_port()
        self.url = f"redis://127.0.0.1:{self._port}"
        self.start()

    def start(self):
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self._port), "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(lambda: accepts(self._port))

    def stop(self):
        self.process.kill()
        self.process.wait()


class Postgres:
    def __init__(self):
        self._initdb = program("initdb")
        self._port = free_port()
        self._folder = tempfile.mkdtemp(prefix="toolmend-postgres-")
        # PostgreSQL will not run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-D", "data", "-U", "toolmend", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()

    def _run(self, name, *arguments, check=True):
        command = [os.path.join(os.path.dirname(os.path.realpath(self._initdb)), name), *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=check, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k '' -c fsync=off"
        self._run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate", check=False)

    def new_database(self):
        """The URL of an empty database."""
        name = f"audit_{uuid.uuid4().hex}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self._port), "-U", "toolmend", name)
        return f"postgresql://toolmend@127.0.0.1:{self._port}/{name}"

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)


@contextmanager
def pgbouncer(database):
    """The URL of a pool, in transaction mode, of one session with that database."""
    command, port, server = program("pgbouncer"), free_port(), urlsplit(database)
    with tempfile.TemporaryDirectory(prefix="toolmend-pgbouncer-") as folder:
        os.chmod(folder, 0o755)
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port} user=toolmend\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([command, "-q", settings], user=user) as process:
            try:
                eventually(lambda: accepts(port))
                yield f"postgresql://toolmend@127.0.0.1:{port}{server.path}"
            finally:
                process.kill()


@pytest.fixture
def redis():
    server = Redis()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def postgres():
    """Shared: take a `new_database()`, and `start()` it again if you `stop()` it."""
    server = Postgres()
    yield server
    server.remove()
