"""The distribution's redis and PostgreSQL, each a private instance on a unix socket."""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from harness.machine import TARGET_CACHE, TIMEOUT_S, require, tool, wait_until
from harness.process import Process

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def _output(command, check=True, **options):
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT_S, **options)
    assert not check or result.returncode == 0, result.stderr
    return result.stdout.strip()


def conda_program(package, version):
    """The program `package` of conda-forge's package of that name, installed on first use."""
    prefix = TARGET_CACHE / f"conda-{package}-{version}"
    installed = prefix / "installed"
    TARGET_CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists():
            micromamba = shutil.which("micromamba")
            require(micromamba, f"needs micromamba, to install {package} {version}")
            command = [micromamba, "create", "-qy", "-p", prefix, "--override-channels"]
            command += ["-c", "conda-forge", f"{package}={version}"]
            result = subprocess.run(command, capture_output=True, text=True, timeout=600)
            require(result.returncode == 0, f"cannot install {package}: {result.stderr}")
            installed.touch()
    return prefix / "bin" / package


class Redis(Process):
    def __init__(self, folder, program=None):
        self.socket = folder / "redis.sock"
        command = [program or tool("redis-server"), "--port", "0", "--unixsocket", self.socket]
        super().__init__([*command, "--save", "", "--enable-debug-command", "yes"], cwd=folder)
        ready = self.stdout.find(lambda line: "ready to accept connections" in line.lower())
        assert ready is not None, self.stdout.text
        wait_until(self.socket.exists, "the server's socket")

    def cli_command(self, *words):
        return [tool("redis-cli"), "-s", self.socket, *words]

    def cli(self, *words, **options):
        return _output(self.cli_command(*words), **options)

    def converse(self, commands):
        """The raw replies to lines of commands. redis-cli would add costly commands of its own."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(TIMEOUT_S)
            connection.connect(str(self.socket))
            connection.sendall(f"{commands}QUIT\n".encode())
            with connection.makefile("rb") as replies:
                return replies.read()

    def benchmark(self, *options):
        return _output([tool("redis-benchmark"), "-s", self.socket, "-q", *options])

    def command_stats(self):
        """INFO commandstats, as {"get": {"calls": 3.0, "usec": 7.0, ...}}."""
        stats = {}
        for line in self.cli("INFO", "commandstats").splitlines()[1:]:
            name, figures = line.removeprefix("cmdstat_").split(":")
            pairs = (figure.split("=") for figure in figures.split(","))
            stats[name] = {key: float(value) for key, value in pairs}
        return stats


def postgres_tool(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    require(found, "needs PostgreSQL: scripts/test installs it")
    return found[-1]


def _postgres_user():
    """PostgreSQL refuses to run as root."""
    return NOBODY if os.geteuid() == 0 else {}


def postgres_create_cluster(folder):
    """`folder` must be writable by everyone."""
    data = folder / "cluster"
    options = ["--no-sync", "--auth=trust", "--username=postgres", "--locale=C", "-E", "UTF8"]
    _output([postgres_tool("initdb"), *options, data], cwd=folder, **_postgres_user())
    return data


class Postgres(Process):
    """A server on a copy of `cluster`. `pid` is the postmaster's."""

    def __init__(self, folder, cluster):
        self.data = folder / "data"
        _output([shutil.which("cp"), "-a", cluster, self.data])
        self._connection = ["-h", folder, "-p", "5432", "-U", "postgres"]
        command = [postgres_tool("postgres"), "-D", self.data, "-k", folder, "-p", "5432"]
        for setting in ("listen_addresses=", "fsync=off", "autovacuum=off", "jit=off"):
            command += ["-c", setting]
        super().__init__(command, cwd=folder, **_postgres_user())
        self.stderr.wait_for("ready to accept connections")

    def psql_command(self, *options):
        return [postgres_tool("psql"), *self._connection, "-XAtq", *options]

    def sql(self, *statements, check=True):
        """Runs the statements over one new connection, and returns what they print."""
        options = [word for statement in statements for word in ("-c", statement)]
        return _output(self.psql_command(*options), check=check)

    def pgbench(self, *options):
        return _output([postgres_tool("pgbench"), *self._connection, *options, "postgres"])

    def close(self):
        # Backends leave the process group, and a killed server leaves shared memory behind.
        self.signal(signal.SIGQUIT)
        wait_until(lambda: not self.running, "PostgreSQL to stop")
        super().close()
