"""Where things are, what this machine allows, and how to wait for it."""

import os
import shutil
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXECUTABLE = Path(os.environ.get("PERFDASH", ROOT / "build" / "perfdash")).resolve()
TARGET_CACHE = Path(os.environ.get("PERFDASH_TARGETS", ROOT / "build" / "targets")).resolve()

# Under emulation counts and safety hold, but times mean nothing.
IN_GUEST = os.environ.get("PERFDASH_GUEST") == "1"
TIMEOUT_S = 240 if IN_GUEST else 40


def require(condition, reason):
    """Skips the test for a user. CI must run everything, so there it fails."""
    if condition:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def tool(name):
    """The path of a program: the distribution's own, before any that a user has put on PATH."""
    path = shutil.which(name, path="/usr/bin:/usr/sbin:/bin:/sbin") or shutil.which(name)
    require(path, f"needs {name}: scripts/test installs it")
    return path


def on_one_cpu():
    """A prefix for a command. All commands that get it share the same CPU."""
    return [tool("taskset"), "-c", min(os.sched_getaffinity(0))]


def wait_until(condition, what, timeout_s=TIMEOUT_S, pause_s=0.02):
    """Returns the first true value of `condition()`. `what` is a text, or makes one."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout_s} s for {what() if callable(what) else what}")
        time.sleep(pause_s)
    return value
