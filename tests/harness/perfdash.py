"""Runs the executable under test."""

import signal
import subprocess

from harness.machine import EXECUTABLE, TIMEOUT_S, wait_until
from harness.process import Process
from harness.snapshot import Snapshot


def check_no_sanitizer_spoke(stderr):
    text = stderr.decode(errors="replace") if isinstance(stderr, bytes) else stderr or ""
    assert "Sanitizer" not in text and "runtime error:" not in text, text


def run(*arguments, status=0, executable=EXECUTABLE, **options):
    """Runs perfdash to its end and checks its exit status, unless `status` is None.

    `options` go to subprocess.run; output is captured as text unless they say otherwise.
    """
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    command = [str(word) for word in (executable, *arguments)]
    result = subprocess.run(command, **{**defaults, "timeout": TIMEOUT_S, **options})
    check_no_sanitizer_spoke(result.stderr)
    assert status is None or result.returncode == status, result.stderr
    return result


class Session(Process):
    """perfdash in batch mode, which saves its snapshots to `output`."""

    def __init__(self, command, output, **options):
        super().__init__(command, **options)
        self.output = output

    def snapshot(self):
        """The figures as they are now."""
        self.output.unlink(missing_ok=True)
        self.signal(signal.SIGUSR1)
        wait_until(lambda: self.output.exists() or not self.running, "a snapshot", pause_s=0.005)
        assert self.output.exists(), self.stderr.drain()
        return Snapshot(self.output.read_text())

    def snapshot_when(self, condition, what="a condition"):
        """The first snapshot that meets `condition`."""
        seen = [None]

        def look():
            seen[0] = self.snapshot()
            return condition(seen[0])

        wait_until(look, lambda: f"{what}; last seen: {str(seen[0])[:3000]}", pause_s=0.05)
        return seen[0]

    def stop(self, number=signal.SIGINT):
        """Ends perfdash, and returns its last snapshot."""
        self.signal(number)
        return self.result()

    def result(self):
        """Waits for perfdash to end by itself, and returns its last snapshot."""
        assert self.wait() == 0, self.stderr.drain()
        return Snapshot(self.output.read_text())

    def close(self):
        super().close()
        check_no_sanitizer_spoke(self.stderr.text)
