"""What it costs a server to have its threads followed, so that slow calls can be explained."""

import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path
from statistics import median, quantiles

from figures import Table, ratios
from rig import Failure, Perfdash, Redis, proc_fields, tool, wait_until

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
WINDOW_S = 0.25
SETTLING_S = 1.5  # perfdash tidies up after its start


def postgres_tool(name):
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if not found:
        raise Failure("there is no PostgreSQL: scripts/install-packages tests/bench/packages.txt")
    return found[-1]


class Postgres:
    def __init__(self, rig):
        rig.scratch.chmod(0o755)
        self.folder = rig.folder()
        shutil.chown(self.folder, NOBODY["user"])
        data = self.folder / "data"
        subprocess.run([postgres_tool("initdb"), "--no-sync", "--auth=trust", "-U", "bench", data],
                       check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **NOBODY)
        process = rig.start(postgres_tool("postgres"), "-D", data, "-k", self.folder, "-c",
                            "listen_addresses=", "-c", "autovacuum=off", cwd=self.folder, **NOBODY)
        rig.stack.callback(process.wait)
        rig.stack.callback(process.send_signal, signal.SIGQUIT)
        self.pid = process.pid
        is_ready = [postgres_tool("pg_isready"), "-q", "-h", self.folder]
        wait_until(lambda: subprocess.run(is_ready).returncode == 0, "PostgreSQL")
        subprocess.run(self.pgbench("-i", "-q"), check=True, stderr=subprocess.DEVNULL)

    def pgbench(self, *options):
        return [postgres_tool("pgbench"), "-h", self.folder, "-U", "bench", *options, "postgres"]


class RedisLoad:
    """Runs until it is closed. The server writes once for each request."""

    def __init__(self, rig, server):
        self.io = f"/proc/{server.pid}/io"
        options = ("-s", server.socket, "-t", "get", "-n", 2 * 10**9, "--csv")
        self.process = rig.start(tool("redis-benchmark"), *options)

    def rate(self):
        began, before = time.monotonic(), int(proc_fields(self.io)["syscw"])
        time.sleep(WINDOW_S)
        return (int(proc_fields(self.io)["syscw"]) - before) / (time.monotonic() - began)


class PostgresLoad:
    """Likewise. pgbench logs when each transaction has ended, in blocks."""

    def __init__(self, rig, server):
        prefix = rig.folder() / "log"
        options = ("-Sn", "-c4", "-T", 10**6, "--log", "--log-prefix", prefix)
        self.process = rig.start(*server.pgbench(*options))
        self.log = prefix.with_suffix(f".{self.process.pid}")
        wait_until(self.log.exists, "pgbench")

    def rate(self):
        with open(self.log) as log:
            log.seek(0, os.SEEK_END)
            time.sleep(WINDOW_S)
            lines = log.read().splitlines()[1:-1]
        first, last = (float("{4}.{5:0>6}".format(*line.split())) for line in (lines[0], lines[-1]))
        return (len(lines) - 1) / (last - first)


def watch_and_leave(rig, server, probe, load):
    """The rates just before perfdash ends and just after, when the machine is the most alike."""
    perfdash = Perfdash(rig, server, probe, guard=True)
    time.sleep(SETTLING_S + random.random() / 2)
    watched = load.rate()
    perfdash.stop()
    return watched, load.rate()


def explain(rig, options, goals):
    """redis and PostgreSQL with their threads followed, and probes that are next to never hit"""
    table = Table("Explanations. A server that shares its CPU with its client switches the most.\n"
                  "The median of the rounds, ± its standard error",
                  {"": 54, "requests/s": 12, "lost": 16})
    cpus = os.sched_getaffinity(0)
    own, shared = min(cpus), max(cpus)
    with rig:
        rig.stack.callback(os.sched_setaffinity, 0, cpus)
        os.sched_setaffinity(0, {shared})
        redis, postgres = Redis(rig), Postgres(rig)
        # A backend spends its whole life in one call of PostgresMain, so all of its waits count.
        cases = [
            ("redis, own CPU", redis, "keysCommand", RedisLoad, own),
            ("redis, shared CPU", redis, "keysCommand", RedisLoad, shared),
            ("PostgreSQL, own CPU", postgres, "ProcessUtility", PostgresLoad, own),
            ("PostgreSQL, shared CPU", postgres, "ProcessUtility", PostgresLoad, shared),
            ("the same, always inside a call", postgres, "PostgresMain", PostgresLoad, shared),
        ]
        for name, server, probe, start_load, client_cpu in cases:
            if not all(word in name.replace(",", "").split() for word in options.only):
                continue
            os.sched_setaffinity(0, {client_cpu})
            load = start_load(rig, server)
            os.sched_setaffinity(0, {own})
            rounds = [watch_and_leave(rig, server, probe, load) for _ in range(2 * options.rounds)]
            load.process.kill()
            watched, unwatched = zip(*rounds)
            low, lost, high = quantiles(100 * (1 - kept) for kept in ratios(watched, unwatched))
            error = 0.93 * (high - low) / len(rounds) ** 0.5
            table.row(name, f"{median(watched):.0f}", f"{lost:.1f}% ±{error:.1f}")
            goals.at_most(f"{name}: lost to explaining", lost, 2, "%")
