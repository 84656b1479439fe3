"""What it costs a server to have its threads followed, so that slow calls can be explained."""

import functools
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from statistics import median

from figures import Table, interleave, ratios, spread
from rig import Failure, Perfdash, Redis, tool, wait_until

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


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
        self.pgbench("-i", "-q")

    def pgbench(self, *options):
        command = [postgres_tool("pgbench"), "-h", self.folder, "-U", "bench", *options, "postgres"]
        return subprocess.check_output(command, text=True, stderr=subprocess.STDOUT)

    def rate(self):
        return float(re.search(r"tps = ([\d.]+)", self.pgbench("-Sn", "-c4", "-t4000"))[1])


def redis_rate(server):
    command = [tool("redis-benchmark"), "-s", server.socket, "-t", "get", "-n", "80000", "--csv"]
    return float(subprocess.check_output(command, text=True).splitlines()[-1].split('"')[3])


def explain(rig, options, goals):
    """redis and PostgreSQL with their threads followed, and probes that are next to never hit"""
    table = Table("Explanations. A server that shares its CPU with its client switches the most",
                  {"": 54, "requests/s": 18, "of unwatched": 16})
    cpus = os.sched_getaffinity(0)
    with rig:
        rig.stack.callback(os.sched_setaffinity, 0, cpus)
        os.sched_setaffinity(0, {max(cpus)})
        redis, postgres = Redis(rig), Postgres(rig)
        # A backend spends its whole life in one call of PostgresMain, so all of its waits count.
        of_redis = functools.partial(redis_rate, redis)
        own, shared = min(cpus), max(cpus)
        cases = [
            ("redis, own CPU", redis, "keysCommand", of_redis, own),
            ("redis, shared CPU", redis, "keysCommand", of_redis, shared),
            ("PostgreSQL, own CPU", postgres, "ProcessUtility", postgres.rate, own),
            ("PostgreSQL, shared CPU", postgres, "ProcessUtility", postgres.rate, shared),
            ("the same, always inside a call", postgres, "PostgresMain", postgres.rate, shared),
        ]
        for name, server, probe, rate, client_cpu in cases:
            def run(is_watched):
                os.sched_setaffinity(0, {min(cpus)})
                perfdash = Perfdash(rig, server, probe, guard=True) if is_watched else None
                os.sched_setaffinity(0, {client_cpu})
                rate()  # perfdash is still tidying up after its start
                result = rate()
                if perfdash:
                    perfdash.stop()
                return result

            runs = {watched: functools.partial(run, watched) for watched in (False, True)}
            rates = interleave(options.rounds, runs)
            kept = ratios(rates[True], rates[False])
            table.row(name, spread(rates[True], 0), spread(kept, 3))
            goals.at_most(f"{name}: lost to explaining", (1 - median(kept)) * 100, 2, "%")
