"""Saves run in the background: they hold nothing up, and none is lost at the end."""

import os
import signal

from harness.snapshot import Snapshot


def test_save_and_quit_in_one_breath(launch, terminal, executable, tmp_path):
    screen = terminal([executable, "attach", launch("service.c").pid, "stall"])
    screen.wait_for("stall")
    screen.type("sq")
    assert screen.wait_exit() == 0
    (path,) = tmp_path.glob("perfdash-*.json")
    assert Snapshot(path.read_text()).total("stall") == 0


def test_a_save_that_blocks_does_not_hold_up_the_watchdog(launch, attach, tmp_path):
    target = launch("service.c")
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    session = attach(target.pid, "stall", "--stuck=50ms", "-o", pipe)
    try:
        session.signal(signal.SIGUSR1)
        target.step("hang 1")
        session.stderr.wait_for("stuck: stall")
        assert Snapshot(pipe.read_text())["target"]["pid"] == target.pid
    finally:
        session.signal(signal.SIGKILL)
