"""A child process whose output can be waited for, and which never outlives its test."""

import contextlib
import os
import signal
import subprocess
import threading

import pytest

from harness.machine import TIMEOUT_S


class Lines:
    """Collects what a pipe delivers, so that its writer never blocks."""

    def __init__(self, pipe):
        self.lines = []
        self._ended = False
        self._changed = threading.Condition()
        threading.Thread(target=self._collect, args=(pipe,), daemon=True).start()

    def _collect(self, pipe):
        with pipe:
            for line in pipe:
                with self._changed:
                    self.lines.append(line.decode(errors="replace").rstrip("\n"))
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    @property
    def text(self):
        return "".join(line + "\n" for line in self.lines)

    def find(self, matches, start=0):
        """The index of the first matching line from `start` on, or None once the pipe closes."""
        with self._changed:
            while True:
                for index in range(start, len(self.lines)):
                    if matches(self.lines[index]):
                        return index
                start = max(start, len(self.lines))
                if self._ended:
                    return None
                if not self._changed.wait(TIMEOUT_S):
                    pytest.fail(f"no output for {TIMEOUT_S} s after:\n{self.text[-2000:]}")

    def wait_for(self, text):
        """Returns the first line that holds `text`."""
        index = self.find(lambda line: text in line)
        if index is None:
            pytest.fail(f"the output ended without {text!r}:\n{self.text[-4000:]}")
        return self.lines[index]

    def drain(self):
        """All of the text, once every writer has closed the pipe."""
        self.find(lambda line: False)
        return self.text


class Process:
    """Runs in a process group of its own, which close() kills. `options` go to Popen."""

    def __init__(self, command, **options):
        self.command = [str(word) for word in command]
        pipe = subprocess.PIPE
        self.popen = subprocess.Popen(
            self.command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True, **options
        )
        self.pid = self.popen.pid
        self.stdout = Lines(self.popen.stdout)
        self.stderr = Lines(self.popen.stderr)

    def send(self, line):
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def signal(self, number):
        self.popen.send_signal(number)

    @property
    def running(self):
        return self.popen.poll() is None

    def wait(self):
        """The exit status; minus the signal's number if one ended it."""
        return self.popen.wait(TIMEOUT_S)

    def close_input(self):
        with contextlib.suppress(BrokenPipeError):
            self.popen.stdin.close()

    def close(self):
        # Once the leader is reaped, its number may be another group's.
        if self.popen.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.close_input()
        self.wait()
