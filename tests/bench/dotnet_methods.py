"""What the agent adds to a call of a .NET method, beside a Stopwatch that is written by hand."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

from figures import Table
from rig import Failure, read_until

sys.path.append(str(Path(__file__).resolve().parents[1]))

TINY, READY = "Shop.Hot.Tiny", "Shop.Hot.Ready"
CASES = {
    "timed by the agent": ("measure", [TINY]),
    "with a field and --where": ("measure", ["--where", f"{TINY}=n >= 0"]),
    "with --by, of 1,000 values": ("measure", ["--by", f"{TINY}=n"]),
    "async, without waiting": ("measure-async", [READY]),
}


def call_ns(target, step):
    """In the quickest batch of many, once the JIT compiler has had time to optimise it."""
    results = []
    for _ in range(8):
        target.stdin.write(f"{step} 500\n".encode())
        results.append(int(target.stdout.readline().partition(b"=")[2]) / 1000)
        read_until(target.stdout, "ready")
        time.sleep(0.15)
    return min(results)


def with_agent(rig, target, step, options):
    """The time of a call, and perfdash's estimate of what it adds."""
    output = rig.folder() / "methods.json"
    command = [rig.build / "perfdash", "attach", target.pid, "--agent", "-b", "-o", output]
    perfdash = rig.start(*command, *options, stderr=subprocess.PIPE)
    read_until(perfdash.stderr, "perfdash: attached")
    measured_ns = call_ns(target, step)
    perfdash.send_signal(signal.SIGINT)
    perfdash.wait()
    (row,) = json.loads(output.read_text())["functions"]
    if row["completed"] != 8 * 500 * 1000:
        raise Failure(f"{row['completed']} calls were timed, of {8 * 500 * 1000}")
    return measured_ns, row["cost_ns"] / row["calls"]


def measure(rig, command, version, goals):
    target = rig.start(*command, stdout=subprocess.PIPE)
    read_until(target.stdout, "ready")
    table = Table(f"A call on .NET {version}, in ns", {"": 34, "added": 10, "estimate": 10})
    alone_ns = {step: call_ns(target, step) for step in ("measure", "measure-async")}
    stopwatch_ns = call_ns(target, "measure-stopwatch") - alone_ns["measure"]
    table.row("a Stopwatch, written by hand", f"{stopwatch_ns:.0f}", "")
    for name, (step, options) in CASES.items():
        measured_ns, estimate_ns = with_agent(rig, target, step, options)
        table.row(name, f"{measured_ns - alone_ns[step]:.0f}", f"{estimate_ns:.0f}")
        goals.at_most(f".NET {version}, {name}", measured_ns - alone_ns[step], 150, " ns")
    table.row("after perfdash", f"{call_ns(target, 'measure') - alone_ns['measure']:.1f}", "")
    target.stdin.close()
    target.wait()


def methods(rig, options, goals):
    """a .NET method's timing, beside a Stopwatch"""
    import pytest
    from harness import dotnet

    for version in dotnet.VERSIONS:
        try:
            command = dotnet.command("orders.cs", version)
        except pytest.skip.Exception as missing:
            raise Failure(str(missing)) from missing
        measure(rig, command, version, goals)
