"""The dashboard's life in a real terminal: pickers, saving, job control and every way out."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import procfs
from harness.machine import wait_until
from harness.snapshot import Snapshot


class Shell:
    """An interactive shell, for job control and to see the terminal after perfdash."""

    def __init__(self, terminal):
        self.screen = terminal("ulimit -c 0; PS1='prompt> ' exec dash -i")
        self.screen.wait_for("prompt>")
        self.at_first = self.modes()

    def modes(self):
        tty = self.screen.state("pane_tty")
        flags = [self.screen.state(f) for f in ("alternate_on", "cursor_flag", "mouse_any_flag")]
        return flags, subprocess.check_output(["stty", "-g", "-F", tty])

    def enter(self, *words):
        self.screen.type(shlex.join(str(word) for word in words) + "\n")

    def wait_until_restored(self):
        wait_until(lambda: self.modes() == self.at_first, "the terminal to be restored")


@pytest.mark.parametrize("way", ["q", "C-c", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGABRT"])
def test_the_terminal_is_restored(launch, terminal, executable, tmp_path, way):
    shell = Shell(terminal)
    shell.enter(executable, "attach", launch("counter.c").pid, "wor?", "-o", "a.json")
    shell.screen.wait_for("FUNCTION")
    assert shell.modes() != shell.at_first
    if way.startswith("SIG"):
        os.kill(*procfs.children(shell.screen.pid), getattr(signal, way))
    else:
        shell.screen.press(way)
    shell.wait_until_restored()
    if way != "SIGABRT":
        wait_until((tmp_path / "a.json").exists, "the snapshot")


def test_counting_goes_on_under_ctrl_z(launch, terminal, executable, tmp_path):
    target = launch("counter.c")
    shell = Shell(terminal)
    shell.enter(executable, "attach", target.pid, "wor?", "-o", "a.json")
    shell.screen.wait_for("FUNCTION")
    shell.screen.press("C-z")
    shell.screen.wait_for("Stopped")
    shell.wait_until_restored()
    target.step("777")
    shell.enter("fg")
    shell.screen.wait_for(lambda text: "FUNCTION" in text and " 777 " in text)
    shell.screen.press("q")
    shell.wait_until_restored()


def test_ctrl_z_takes_sampled_probes_out(launch, terminal, executable):
    target = launch("counter.c")
    shell = Shell(terminal)
    shell.enter(executable, "attach", target.pid, "work")
    shell.screen.wait_for("FUNCTION")
    target.go("100000000000")
    shell.screen.wait_for("sampled")
    # Sampled probes stay in for as long as they cost nothing, so the key is sure to find them in.
    target.signal(signal.SIGSTOP)
    wait_until(lambda: procfs.status(target.pid)[0] == "T", "the target to stop")
    wait_until(lambda: not procfs.code_is_intact(target.pid), "the probes to go in")
    shell.screen.press("C-z")
    shell.screen.wait_for("Stopped")
    assert procfs.code_is_intact(target.pid)
    shell.enter("fg")
    wait_until(lambda: not procfs.code_is_intact(target.pid), "the probes to come back")
    shell.screen.press("q")
    shell.wait_until_restored()


def test_a_closed_terminal_still_saves(launch, terminal, executable, tmp_path):
    screen = terminal([executable, "attach", launch("counter.c").pid, "work", "-o", "a.json"])
    screen.wait_for("FUNCTION")
    screen.hang_up()
    wait_until((tmp_path / "a.json").exists, "the snapshot")


def test_figures_outlast_the_target(launch, terminal, executable, tmp_path):
    target = launch("counter.c")
    screen = terminal([executable, "attach", target.pid, "work"], columns=200)
    screen.wait_for("FUNCTION")
    target.step("321")
    target.finish()
    screen.wait_for(lambda text: "exited" in text and " 321 " in text)
    screen.press("s", "s")
    wait_until(lambda: len(list(tmp_path.glob("*.json"))) == 2, "two files")
    screen.press("q")
    assert screen.wait_exit() == 0
    for path in tmp_path.glob("*.json"):
        assert Snapshot(path.read_text()).function("work")["calls"] == 321
        assert path.name in screen.tmux("capture-pane", "-p", "-J", "-S", "-")


def test_from_the_pickers_to_a_preset(launch, terminal, executable, attach, build, tmp_path):
    name = f"s{os.getpid()}z"
    target = launch(Path(shutil.copy(build("service.c"), tmp_path / name)))
    screen = terminal([executable, "attach"])
    screen.wait_for("Attach")
    screen.type(name)
    screen.wait_for(lambda text: str(target.pid) in text and text.count(name) > 1)
    screen.press("Enter")
    screen.wait_for("malloc")
    screen.type("respond")
    screen.wait_for(lambda text: text.count("respond") > 1)
    screen.press("Enter")
    screen.wait_for(lambda text: "CALLS" in text and "respond" in text)
    screen.press("S")
    preset = wait_until(lambda: next(tmp_path.glob("*.ini"), None), "the preset")
    screen.press("q")
    assert screen.wait_exit() == 0
    rows = attach(target.pid, "--preset", preset).stop()["functions"]
    assert [row["name"] for row in rows] == ["respond"]


def test_an_offered_preset_and_the_log_key(launch, terminal, executable, tmp_path):
    target = launch("service.c")
    screen = terminal([executable, "attach", target.pid, "respond", "--log=a.csv", "-o", "a.json"])
    screen.wait_for("FUNCTION")
    for calls, state in ((2, "off"), (5, "on")):
        target.step(f"slow {calls}")
        screen.press("L")
        screen.wait_for(f"a.csv is {state}")
    screen.press("a")
    screen.wait_for("preset")
    screen.type("locks")
    screen.wait_for(lambda text: "malloc" not in text)
    screen.press("Home", "Enter")
    screen.wait_for(lambda text: "CALLS" in text and "pthread_" in text)
    screen.press("q")
    assert screen.wait_exit() == 0
    assert (tmp_path / "a.csv").read_text().count(",respond,") == 2
    assert Snapshot((tmp_path / "a.json").read_text()).function("respond")["calls"] == 7
