"""A real terminal: one tmux pane, on a server of its own."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import time

from harness import procfs
from harness.machine import TIMEOUT_S, tool, wait_until

TIME_TO_END_S = 5
CONFIGURATION = """
set -g default-terminal tmux-256color
set -g default-shell /bin/sh
set -g escape-time 0
set -g remain-on-exit on
set -g status off
"""


class Terminal:
    """Runs `command`, a list of words or a shell line. The screen stays after it has ended."""

    def __init__(self, socket, command, columns=100, rows=30, cwd=None, env=None):
        self._socket = socket
        configuration = socket.with_suffix(".conf")
        configuration.write_text(CONFIGURATION)
        if not isinstance(command, str):
            command = "exec " + shlex.join(str(word) for word in command)
        settings = {"LANG": "C.UTF-8", "LC_ALL": "C.UTF-8", **(env or {})}
        exports = "".join(f"export {k}={shlex.quote(str(v))}; " for k, v in settings.items())
        size = ["-x", columns, "-y", rows]
        folder = ["-c", cwd or os.getcwd()]
        self.tmux("-f", configuration, "new-session", "-d", *size, *folder, exports + command)

    def tmux(self, *arguments, check=True):
        command = [str(word) for word in (tool("tmux"), "-u", "-S", self._socket, *arguments)]
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_S
        )
        assert not check or result.returncode == 0, result.stderr
        return result.stdout.decode(errors="replace")

    def state(self, name):
        """One of tmux's variables, such as alternate_on, cursor_flag or pane_tty."""
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    @property
    def pid(self):
        return int(self.state("pane_pid"))

    def screen(self, colors=False):
        return self.tmux("capture-pane", "-p", *(["-e"] if colors else []))

    def press(self, *keys):
        """Keys by tmux's names: "q", "Enter", "Down", "C-z"."""
        self.tmux("send-keys", "--", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def wait_for(self, *wanted):
        """Returns the screen once it has all that is wanted: texts, compiled patterns or tests.

        A frame arrives in pieces, from the top down. Below what was waited for, the screen may
        still show the frame before."""

        def has(screen, sought):
            if isinstance(sought, re.Pattern):
                return sought.search(screen)
            return sought(screen) if callable(sought) else sought in screen

        def look():
            screen = self.screen()
            return all(has(screen, sought) for sought in wanted) and screen

        return wait_until(look, lambda: f"{wanted!r} on this screen:\n{self.screen()}")

    def wait_exit(self):
        """The command's exit status; minus the signal's number if one ended it."""

        def ending():
            # tmux 3.3 can miss the signal, and then never collects the status.
            os.kill(int(self.state("pid")), signal.SIGCHLD)
            return self.state("pane_dead_status") or self.state("pane_dead_signal")

        number = int(wait_until(ending, lambda: f"the command to end:\n{self.screen()}"))
        return number if self.state("pane_dead_status") else -number

    def hang_up(self):
        self.tmux("kill-server", check=False)

    def close(self):
        """Leaves no process behind. A hang-up sends SIGCONT, which can cancel the stop that
        LeakSanitizer waits for at exit, and the process then spins for ever."""
        # Once the command has ended, its number may be another session's.
        leader = self.tmux("display-message", "-p", "#{?pane_dead,,#{pane_pid}}", check=False)
        self.hang_up()
        if not leader.strip():
            return
        deadline = time.monotonic() + TIME_TO_END_S
        while (left := procfs.living_in_session(int(leader))) and time.monotonic() < deadline:
            time.sleep(0.02)
        for pid in left:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
