"""The benchmark's equipment: targets, the tools that probe them, and readings from /proc."""

import contextlib
import ctypes
import itertools
import json
import os
import select
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

TIMEOUT_S = 60
PEERS = ("funclatency", "bpftrace")
# The same work as the other two do: a histogram of the time from entry to return.
BPFTRACE_SCRIPT = """
uprobe:{path}:{function} {{ @start[tid] = nsecs; }}
uretprobe:{path}:{function} /@start[tid]/ {{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }}
"""
# bpftrace needs tracefs, which stays inside its own mount namespace.
WITH_TRACEFS = (
    "mount -t debugfs none /sys/kernel/debug 2>/dev/null; "
    'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"'
)


class Failure(Exception):
    """A measurement that cannot be trusted."""


def tool(name):
    path = shutil.which(name, path=f"/usr/bin:/usr/sbin:{os.environ['PATH']}")
    if not path:
        raise Failure(f"there is no {name}: scripts/install-packages tests/bench/packages.txt")
    return path


def wait_until(condition, what):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"waited {TIMEOUT_S} s for {what}")
        time.sleep(0.002)


def read_until(stream, start):
    """The first line of an unbuffered pipe that begins with `start`, after those before it."""
    lines = []
    while select.select([stream], [], [], TIMEOUT_S)[0] and (line := stream.readline().decode()):
        lines.append(line.strip())
        if line.startswith(start):
            return lines
    raise Failure(f"no {start!r} after {lines}")


def cpu_ns(pid):
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise Failure(f"process {pid} has gone")
    return time.clock_gettime_ns(clock.value)


def proc_fields(path):
    pairs = (line.split(":", 1) for line in Path(path).read_text().splitlines() if ":" in line)
    return {key: value.split()[0] for key, value in pairs if value.split()}


def resident_mb(pid, key="VmHWM"):
    return int(proc_fields(f"/proc/{pid}/status")[key]) * 1024 / 1e6


def kernel_maps(pid):
    """What the kernel says of each BPF map that a process holds."""
    maps = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "map_id" in (fields := proc_fields(path)):
                maps[fields["map_id"]] = fields
    return list(maps.values())


@dataclass
class Rig:
    """Everything that it starts is ended when its `with` block ends."""

    build: Path
    scratch: Path
    stack: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    numbers: itertools.count = field(default_factory=itertools.count)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.stack.close()

    def folder(self):
        path = self.scratch / str(next(self.numbers))
        path.mkdir()
        self.stack.callback(shutil.rmtree, path)
        return path

    def private_copy(self, program):
        """bpftrace probes every process that runs a file, so no two targets share one."""
        return Path(shutil.copy(program, self.folder()))

    def start(self, *command, **options):
        quiet = subprocess.DEVNULL
        options = {"stdin": subprocess.PIPE, "stdout": quiet, "stderr": quiet, **options}
        process = subprocess.Popen([str(word) for word in command], bufsize=0, **options)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def start_peer(self, name, target, function):
        """Returns at once: neither tool says when its probes are in."""
        if name == "funclatency":
            return self.start(tool(name), "-p", target.pid, f":{function}")
        script = BPFTRACE_SCRIPT.format(path=target.path, function=function)
        command = (tool(name), "-p", target.pid, "-e", script)
        return self.start(tool("unshare"), "--mount", "sh", "-c", WITH_TRACEFS, "sh", *command)

    def start_empty_probes(self, perfdash, probed, twin):
        """Returns the numbers of plain sites and of trampolines."""
        program = self.build / "tests/bench/empty-probes"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = self.start(program, perfdash.pid, probed.pid, twin.pid, **pipes)
        return tuple(map(int, read_until(process.stdout, "attached")[-1].split()[1:]))


def wait_for_breakpoint(target):
    """Waits until a target's code differs from its file."""
    maps = (line.split() for line in Path(f"/proc/{target.pid}/maps").read_text().splitlines())
    span, _, offset, *_ = next(m for m in maps if "x" in m[1] and m[-1] == str(target.path))
    start, end = (int(address, 16) for address in span.split("-"))
    original = target.path.read_bytes()[int(offset, 16) :][: end - start]
    with open(f"/proc/{target.pid}/mem", "rb") as memory:
        wait_until(lambda: os.pread(memory.fileno(), len(original), start) != original, "a probe")


class Perfdash:
    """`perfdash attach` in batch mode, with default settings apart from the guard."""

    def __init__(self, rig, target, *probes, guard=False):
        self.output = rig.folder() / "snapshot.json"
        options = ["--batch", "-o", self.output, *([] if guard else ["--max-overhead", "off"])]
        started = time.monotonic()
        self.process = rig.start(
            rig.build / "perfdash", "attach", target.pid, *probes, *options, stderr=subprocess.PIPE
        )
        read_until(self.process.stderr, "perfdash: attached")
        self.attach_s = time.monotonic() - started
        self.pid = self.process.pid

    def snapshot(self):
        self.output.unlink(missing_ok=True)
        self.process.send_signal(signal.SIGUSR1)
        wait_until(self.output.exists, "a snapshot")
        return json.loads(self.output.read_text())

    def cost_ns(self):
        """What it says that its probes have cost so far."""
        return self.snapshot()["overhead"]["cost_ns"]

    def stop(self):
        """Returns the seconds that it took to save, detach and end."""
        started = time.monotonic()
        self.process.send_signal(signal.SIGINT)
        said = self.process.stderr.read()
        if self.process.wait() != 0:
            raise Failure(f"perfdash ended with {self.process.returncode}: {said.decode()}")
        return time.monotonic() - started


class Shapes:
    """A running shapes.c."""

    def __init__(self, rig, shape, calling="direct", protection="none"):
        self.path = rig.private_copy(rig.build / f"tests/bench/shapes-{protection}")
        self.process = rig.start(self.path, shape, calling, stdout=subprocess.PIPE)
        self.pid = self.process.pid
        self.calls = 0
        read_until(self.process.stdout, "ready")

    def run(self, calls, threads=1):
        """CPU nanoseconds per call."""
        self.process.stdin.write(f"{calls // threads} {threads}\n".encode())
        made = calls // threads * threads
        self.calls += made
        return int(read_until(self.process.stdout, "ready")[0].removeprefix("cpu_ns=")) / made

    def run_for(self, seconds, calls=5000):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.run(calls)


class Redis:
    def __init__(self, rig):
        self.path = rig.private_copy(tool("redis-server"))
        self.socket = self.path.with_name("socket")
        options = ("--port", 0, "--unixsocket", self.socket, "--save", "")
        self.pid = rig.start(self.path, *options, cwd=self.path.parent).pid
        wait_until(self.socket.exists, "redis")

    def run(self, requests, tests="get"):
        """For one test: requests a second, and the server's CPU nanoseconds for each."""
        options = ("-s", self.socket, "-t", tests, "-n", str(requests), "-P", "16", "--csv")
        before_ns = cpu_ns(self.pid)
        said = subprocess.check_output([tool("redis-benchmark"), *options], text=True)
        rate = float(said.splitlines()[-1].split(",")[1].strip('"'))
        return rate, (cpu_ns(self.pid) - before_ns) / requests
