"""Time for which the target is stopped or frozen is shown as that, and raises no alarm."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import machine

STOP_S, LIMIT_S = 1.5, 1


@contextlib.contextmanager
def stopped(*processes):
    for process in processes:
        process.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in reversed(processes):
            process.signal(signal.SIGCONT)


@contextlib.contextmanager
def frozen(process):
    """In a new cgroup, of whichever version this machine has."""
    mounts = Path("/proc/mounts").read_text()
    found = re.search(r"^\S+ (\S+) (cgroup \S*freezer|cgroup2)", mounts, re.MULTILINE)
    machine.require(found, "needs the cgroup freezer")
    root = Path(found[1])
    group = root / f"perfdash-test-{os.getpid()}"
    group.mkdir()
    is_v2 = found[2] == "cgroup2"
    switch = group / ("cgroup.freeze" if is_v2 else "freezer.state")
    try:
        (group / "cgroup.procs").write_text(str(process.pid))
        switch.write_text("1" if is_v2 else "FROZEN")
        yield
    finally:
        switch.write_text("0" if is_v2 else "THAWED")
        (root / "cgroup.procs").write_text(str(process.pid))
        group.rmdir()


@pytest.fixture
def waiting(launch, attach, tmp_path):
    """A target that is inside a call, under a watchdog whose command leaves a file."""
    target = launch("patient.c")
    session = attach(target.pid, "wait_for_a_line", "--stuck", f"{LIMIT_S}s",
                     "--on-stuck", "touch alarm")
    target.go()
    target.stdout.wait_for("waiting")
    return target, session, tmp_path / "alarm"


@pytest.mark.parametrize("halt", [stopped, frozen])
def test_a_halt_is_shown_and_is_no_hang(waiting, halt):
    target, session, alarm = waiting
    with halt(target):
        time.sleep(STOP_S)
        (call,) = session.snapshot()["open_calls"]
    assert (call["state"], call["stuck"]) == ("stopped", False)
    assert call["stopped_ns"] > 0.8 * STOP_S * 1e9
    target.step()
    (slow,) = session.stop().function("wait_for_a_line")["slowest"]
    assert 0.8 * STOP_S * 1e9 < slow["stopped_ns"] <= slow["duration_ns"]
    assert not alarm.exists()


def test_a_stop_of_perfdash_too_is_no_hang(waiting):
    target, session, alarm = waiting
    with stopped(session, target):
        time.sleep(STOP_S)
    time.sleep(0.2)
    target.step()
    assert session.stop().function("wait_for_a_line")["completed"] == 1
    assert not alarm.exists()


def test_many_short_stops_are_no_hang(waiting):
    target, session, alarm = waiting
    for _ in range(40):
        with stopped(target):
            time.sleep(STOP_S / 40)
    target.step()
    (slow,) = session.stop().function("wait_for_a_line")["slowest"]
    assert slow["stopped_ns"] > 0.6 * STOP_S * 1e9
    assert not alarm.exists()


def test_a_call_that_hangs_on_after_a_stop_is_stuck(waiting):
    target, _, alarm = waiting
    with stopped(target):
        time.sleep(0.3)
    machine.wait_until(alarm.exists, "the alarm")
