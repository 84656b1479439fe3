"""What a .NET event costs the target and perfdash, beside what perfdash's header says."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from figures import Table
from rig import Failure, cpu_ns, read_until

sys.path.append(str(Path(__file__).resolve().parents[1]))

EVENTS = 200_000
TICK = "event:Shop-Events:Tick"
# The version, whether stacks are asked for, and how many more frames there are.
CASES = ((10, False, 0), (10, True, 0), (10, True, 40), (8, False, 0), (8, False, 40))


def flood(target, depth):
    """The target's CPU time for each event, with that of the thread which sends them."""
    before_ns = cpu_ns(target.pid)
    target.stdin.write(f"flood {EVENTS} 0 {depth}\n".encode())
    read_until(target.stdout, "ready")
    time.sleep(0.4)
    return (cpu_ns(target.pid) - before_ns) / EVENTS


def measure(rig, command, stacks, depth, repeats):
    target = rig.start(*command, stdout=subprocess.PIPE)
    read_until(target.stdout, "ready")
    alone_ns = min(flood(target, depth) for _ in range(2))
    output = rig.folder() / "events.json"
    options = ["-b", "-o", output, "--max-overhead", "off", *(["--stacks", TICK] * stacks)]
    program = rig.build / "perfdash"
    perfdash = rig.start(program, "attach", target.pid, TICK, *options, stderr=subprocess.PIPE)
    read_until(perfdash.stderr, "perfdash: attached")
    flood(target, depth)
    before_ns = cpu_ns(perfdash.pid)
    traced_ns = median(flood(target, depth) for _ in range(repeats))
    own_ns = (cpu_ns(perfdash.pid) - before_ns) / EVENTS / repeats
    perfdash.send_signal(signal.SIGINT)
    perfdash.wait()
    target.stdin.close()
    target.wait()
    snapshot = json.loads(output.read_text())
    count = snapshot["events"][0]["count"]
    if count != EVENTS * (repeats + 1):
        raise Failure(f"{count} events were counted, of {EVENTS * (repeats + 1)}")
    return traced_ns - alone_ns, snapshot["overhead"]["cost_ns"] / count, own_ns


def events(rig, options, goals):
    """a .NET event's cost, measured and as estimated"""
    import pytest
    from harness import dotnet

    columns = {"": 34, "target": 10, "estimate": 10, "perfdash": 10}
    table = Table("CPU time for one .NET event, in ns", columns)
    for version, stacks, depth in CASES:
        try:
            command = dotnet.command("shop.cs", version)
        except pytest.skip.Exception as missing:
            raise Failure(str(missing)) from missing
        figures = measure(rig, command, stacks, depth, options.repeats)
        name = f".NET {version}{', --stacks' * stacks}{f', {depth} more frames' if depth else ''}"
        table.row(name, *(f"{figure:.0f}" for figure in figures))
        goals.at_most(f"{name}: cost over its estimate", figures[0] / figures[1], 1.5, "x")
