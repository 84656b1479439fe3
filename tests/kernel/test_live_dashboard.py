"""A first session as a user has it: real probes, shown in a real terminal."""

import re

from harness import procfs
from harness.machine import wait_until
from harness.snapshot import Snapshot, outcomes

FAST = ["--interval", "100ms", "--max-overhead", "off"]


def save(screen, folder):
    screen.press("s")
    (path,) = wait_until(lambda: list(folder.glob("perfdash-*.json")), "a saved snapshot")
    screen.wait_for(lambda shown: str(path) in "".join(shown.split()))
    assert path.stat().st_mode & 0o777 == 0o600
    return Snapshot(path.read_text())


def test_redis_under_its_benchmark(redis, terminal, executable, tmp_path):
    screen = terminal([executable, "attach", redis.pid, "*Command", *FAST], columns=80, rows=24)
    screen.wait_for("CALLS")
    redis.benchmark("-n", 2345, "-c", 5, "-t", "get")
    screen.press("/")
    screen.type("getCommand")
    screen.press("Enter")
    screen.wait_for(re.compile(r"\bgetCommand +2345 "))

    calls = redis.command_stats()["get"]["calls"]
    assert save(screen, tmp_path).function("getCommand")["calls"] == calls
    screen.press("q")
    assert screen.wait_exit() == 0
    assert screen.state("alternate_on") == "0"
    wait_until(lambda: procfs.code_is_intact(redis.pid), "the code to be restored")


def test_a_call_that_is_open_when_its_probe_is_removed(launch, terminal, executable, tmp_path):
    target = launch("leaving.c")
    screen = terminal([executable, "attach", target.pid, "waiting", *FAST])
    screen.wait_for("waiting")
    target.step("park")
    screen.wait_for(re.compile(r"waiting +1 "))
    screen.press("x")
    wait_until(lambda: procfs.code_is_intact(target.pid), "the probe to be removed")
    target.step()
    snapshot = save(screen, tmp_path)
    assert outcomes(snapshot.function("waiting")) == {"untimed": 1}
    assert snapshot["open_calls"] == []
