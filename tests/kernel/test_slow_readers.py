"""No reader of an output, however slow, keeps perfdash from ending or costs the snapshot."""

import contextlib
import os
import signal
import socket
import subprocess
import termios
import time
import tty

import pytest

from harness.machine import TIMEOUT_S, wait_until
from harness.snapshot import Snapshot

CALLS = 5000
# Three seconds are promised; the rest is for a crowded machine. A reader here would take minutes.
ENDING_S = 6


class Channel:
    """Something to write to, whose reading end the test holds."""

    def __init__(self, kind, folder):
        self.path = folder / "fifo"
        if kind == "fifo":
            os.mkfifo(self.path)
            self.reading = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
            self.writing = os.open(self.path, os.O_WRONLY)
        elif kind == "terminal":
            self.reading, self.writing = os.openpty()
            tty.setraw(self.writing)
        elif kind == "socket":
            self.reading, self.writing = (end.detach() for end in socket.socketpair())
        else:
            self.reading, self.writing = os.pipe()
        os.set_blocking(self.reading, False)
        self.taken = b""

    def stall(self):
        if os.isatty(self.writing):
            termios.tcflow(self.writing, termios.TCOOFF)
            return
        os.set_blocking(self.writing, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(self.writing, b"\n" * 4096)
        os.set_blocking(self.writing, True)

    def take(self, size=4096):
        with contextlib.suppress(BlockingIOError):
            self.taken += (piece := os.read(self.reading, size))
            return piece
        return b""

    def close(self):
        os.close(self.reading)
        os.close(self.writing)


@pytest.fixture
def start(executable, tmp_path):
    """start(target, *options, stdout=, stderr=) attaches to `work`."""
    started = []

    def attach(target, *options, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE):
        words = [executable, "attach", target.pid, "work", "--batch", "-i", "50ms", *options]
        streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
        started.append(subprocess.Popen([str(word) for word in words], cwd=tmp_path, **streams))
        assert stderr != subprocess.PIPE or b"attached" in started[-1].stderr.readline()
        return started[-1]

    yield attach
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize(
    "kind, ending",
    [("fifo", "duration"), ("pipe", "signal"), ("terminal", "signal"), ("socket", "signal")],
)
def test_a_slow_log_ends_with_its_losses_counted(launch, start, own, tmp_path, kind, ending):
    target, channel = launch("counter.c"), own(Channel(kind, tmp_path))
    options = ["-o", "a.json", "--log", channel.path if kind == "fifo" else "-"]
    options += ["--max-overhead=off"]  # a sample of the calls might fit into the channel
    if ending == "duration":
        process = start(target, *options, "--duration=1")
    else:
        process = start(target, *options, stdout=channel.writing)
    target.step(str(CALLS))
    if ending == "signal":
        process.terminate()
    wait_until(lambda: channel.take(2048) is None or process.poll(), "its end", ENDING_S, 0.2)
    while channel.take():
        pass

    assert process.returncode == 1 and b"too slow" in process.stderr.read()
    snapshot = Snapshot((tmp_path / "a.json").read_text())
    written, lost = channel.taken.count(b"\n") - 1, snapshot["lost"]["log_records"]
    assert lost > 0 and written + lost == snapshot.function("work")["completed"]


def test_a_slow_log_is_whole_when_the_target_ends_first(launch, start, own, tmp_path):
    target, channel = launch("counter.c"), own(Channel("pipe", tmp_path))
    process = start(target, "-o", "a.json", "--log", "-", stdout=channel.writing)
    target.step("2000")
    target.finish()
    wait_until(lambda: not channel.take() and process.poll() is not None, "its end", pause_s=0.06)
    assert process.returncode == 0
    completed = Snapshot((tmp_path / "a.json").read_text()).function("work")["completed"]
    assert channel.taken.count(b"\n") - 1 == completed > 0


@pytest.mark.parametrize("kind", ["pipe", "terminal", "socket"])
def test_stalled_stdout_and_stderr(launch, start, own, tmp_path, kind):
    channel = own(Channel(kind, tmp_path))
    channel.stall()
    streams = {"stdout": channel.writing, "stderr": channel.writing}
    process = start(launch("counter.c"), "-o", "a.json", "--duration=0.2", **streams)
    wait_until((tmp_path / "a.json").exists, "the snapshot")
    assert process.wait(ENDING_S) == 1
    assert os.get_blocking(channel.writing)


def test_messages_wait_for_stderr_to_be_read(launch, start, own, tmp_path):
    channel = own(Channel("pipe", tmp_path))
    channel.stall()
    process = start(launch("counter.c"), stdout=subprocess.PIPE, stderr=channel.writing)
    assert b"counter" in process.stdout.readline()
    wait_until(lambda: channel.take(65536) and b"attached" in channel.taken, "the message")
    process.terminate()
    assert process.wait(TIMEOUT_S) == 0


@pytest.mark.parametrize("output", [[], ["-o", "-"], ["-q", "-o", "unopened"]])
def test_figures_that_no_reader_takes_go_to_a_file(launch, start, own, tmp_path, output):
    target, channel = launch("counter.c"), own(Channel("pipe", tmp_path))
    os.mkfifo(tmp_path / "unopened")
    channel.stall()
    process = start(target, *output, stdout=channel.writing)
    target.step("3")
    target.finish()
    time.sleep(0.3)
    process.send_signal(signal.SIGTERM)
    assert process.wait(ENDING_S) == (1 if output else 0)
    (path,) = tmp_path.glob("perfdash-*.json")
    assert path.name.encode() in process.stderr.read()
    assert Snapshot(path.read_text()).function("work")["calls"] == 3
