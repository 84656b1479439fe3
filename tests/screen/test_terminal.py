"""`perfdash view` on a real terminal: keys, the mouse, colours, and what is left behind."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios

import pyte
import pytest

from harness.machine import ROOT, TIMEOUT_S, wait_until

HOSTILE = "evil\x1b]0;owned\x07\x1b[2J\x9b日本語"


def function(name, calls, each_ns):
    return {
        "name": name,
        "module": "server",
        "calls": calls,
        "completed": calls,
        "total_ns": calls * each_ns,
        "min_ns": each_ns,
        "max_ns": each_ns,
        "histogram": [[each_ns, each_ns + 1, calls]],
    }


def write_snapshot(path, functions):
    content = {
        "format": "perfdash-snapshot",
        "version": 1,
        "taken_at": "2026-12-25T10:00:00.123Z",
        "elapsed_ns": 10**10,
        "target": {"pid": 4182, "command": "server", "executable": "/bin/server"},
        "functions": functions,
    }
    path.write_text(json.dumps(content))
    return path


@pytest.fixture
def saved(tmp_path):
    rows = [function("slow", 3, 10**9), function("often", 5000, 2000), function(HOSTILE, 7, 900)]
    return write_snapshot(tmp_path / "saved.json", rows)


class Pty:
    """Shows what tmux hides: the bytes that are sent, the modes, and a hang-up."""

    def __init__(self, command, **environment):
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.first_modes = self.modes()
        self.output = b""
        self.screen = pyte.Screen(80, 24)
        self._stream = pyte.ByteStream(self.screen)
        self.process = subprocess.Popen(
            command,
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            env={**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8", **environment},
            start_new_session=True,
        )

    def modes(self):
        return termios.tcgetattr(self.slave)

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            data = os.read(self.master, 65536)
            self.output += data
            self._stream.feed(data)
        return "\n".join(self.screen.display)

    def wait_for(self, text):
        wait_until(lambda: text in self.read(), lambda: f"{text!r} in:\n{self.read()}")

    def send(self, text):
        os.write(self.master, text.encode())

    def wait_exit(self):
        wait_until(lambda: self.read() and self.process.poll() is not None, "perfdash to end")
        self.read()
        return self.process.returncode

    def hang_up(self):
        os.close(self.master)
        self.master = None

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.slave)
        if self.master is not None:
            self.hang_up()


@pytest.fixture
def view(own, executable, saved):
    def start(*options, **environment):
        session = own(Pty([executable, "view", saved, *options], **environment))
        session.wait_for("Quit")
        return session

    return start


def test_keys_and_resizing_with_many_rows(terminal, executable, tmp_path):
    rows = [function(f"fn_{n:04}", n + 1, 1000) for n in range(5000)]
    screen = terminal([executable, "view", write_snapshot(tmp_path / "big.json", rows)])
    screen.wait_for("▸fn_4999")
    for keys, shown in [
        (["Down", "j"], "▸fn_4997"),
        (["End"], "▸fn_0000"),
        (["F4", "_", "1", "2", "3", "Enter", "Enter"], "in all 1240"),
        (["Escape"], "filter: _123"),
        (["F6"], "Sort by"),
        (["Home", "Enter"], "FUNCTION▲"),
        (["F1"], "Moving"),
        (["F1", "Tab"], "Slowest calls"),
        (["BTab"], "filter: _123"),
    ]:
        screen.press(*keys)
        screen.wait_for(shown)

    screen.resize(30, 6)
    screen.wait_for("Terminal too small")
    screen.resize(200, 50)
    screen.wait_for("P99.9")
    screen.press("F10")
    assert screen.wait_exit() == 0
    assert screen.state("alternate_on") == "0"


def test_a_name_cannot_command_the_terminal(terminal, executable, saved):
    screen = terminal([executable, "view", saved], columns=180)
    lines = screen.wait_for("日本語", "often", "q Quit").splitlines()
    assert "owned" not in screen.state("pane_title")
    wide, plain = (next(line for line in lines if name in line) for name in ("日本語", "often"))
    assert len(wide) + len("日本語") == len(plain)


def test_the_mouse_selects_sorts_scrolls_and_presses_keys(view):
    session = view()

    def click(text, button=0):
        y, line = next((y, line) for y, line in enumerate(session.screen.display) if text in line)
        place = f"\x1b[<{button};{line.index(text) + 1};{y + 1}"
        session.send(place + "M" + (place + "m" if button == 0 else ""))

    click("often")
    session.wait_for("▸often")
    click("CALLS")
    session.wait_for("CALLS▼")
    click("often", button=65)
    session.wait_for("▸slow")
    click("Threads")
    session.wait_for("no figures by thread")
    click("Quit")
    assert session.wait_exit() == 0


def test_other_buttons_do_not_hold_it_up(view):
    session = view()
    session.send("\x1b[<2;9;9M\x1b[<2;9;9m\x1b[<66;9;9M\x1b[<0;9;9m")
    wait_until(lambda: not select.select([session.slave], [], [], 0)[0], "the input to be read")
    session.process.terminate()
    assert session.wait_exit() == 0


def test_the_mouse_can_be_left_alone(view):
    assert b"1000h" in view().output
    assert b"1000h" not in view("--no-mouse").output


@pytest.mark.parametrize("ending", ["q", "\x03", signal.SIGTERM, signal.SIGABRT, signal.SIGSEGV])
def test_the_terminal_is_restored(view, ending):
    session = view(ASAN_OPTIONS="handle_segv=0")
    assert session.modes() != session.first_modes
    if isinstance(ending, str):
        session.send(ending)
    else:
        session.process.send_signal(ending)
    assert session.wait_exit() == (-ending if ending in (signal.SIGABRT, signal.SIGSEGV) else 0)
    assert session.modes() == session.first_modes
    for on, off in [(b"?1049h", b"?1049l"), (b"1000h", b"1000l"), (b"?25l", b"?25h")]:
        assert session.output.rindex(off) > session.output.rindex(on)


def test_it_ends_when_the_terminal_goes(view):
    session = view()
    session.hang_up()
    assert session.process.wait(TIMEOUT_S) == 0


def test_it_takes_the_terminal_again_after_sigstop(view):
    session = view()
    raw = session.modes()
    session.process.send_signal(signal.SIGSTOP)
    termios.tcsetattr(session.slave, termios.TCSANOW, session.first_modes)
    session.process.send_signal(signal.SIGCONT)
    wait_until(lambda: session.read() and session.modes() == raw, "raw mode")


def test_ctrl_z_gives_the_shell_back(terminal, executable, saved):
    screen = terminal(["bash", "--norc"], env={"HISTFILE": "/dev/null"})
    screen.type(f"{executable} view {saved}\n")
    screen.wait_for("FUNCTION")
    screen.press("C-z")
    screen.wait_for("Stopped")
    assert (screen.state("alternate_on"), screen.state("mouse_any_flag")) == ("0", "0")
    screen.type("fg\n")
    screen.wait_for("FUNCTION")
    screen.press("Down")
    screen.wait_for("▸often")
    assert screen.state("mouse_any_flag") == "1"
    screen.press("q")
    screen.wait_for(lambda text: "FUNCTION" not in text)
    screen.type("exit $?\n")
    assert screen.wait_exit() == 0


def test_a_key_sends_only_what_has_changed(view):
    session = view()
    before = len(session.output)
    session.send("j")
    session.wait_for("▸often")
    assert b"FUNCTION" not in session.output[before:]
    assert b"\x1b[2J" not in session.output[before:]


@pytest.mark.parametrize(
    "environment, colours",
    [
        ({}, {"256"}),
        ({"TERM": "no-such-terminal"}, {"256"}),
        ({"TERM": "xterm-16color"}, {"8", "16"}),
        ({"TERM": "xterm"}, {"8"}),
        ({"TERM": "vt220"}, set()),
        ({"NO_COLOR": "1"}, set()),
    ],
)
def test_it_keeps_to_the_terminals_colours(view, environment, colours):
    output = view(**environment).output
    patterns = {"8": rb"\[3[0-7]m", "16": rb"\[9[0-7]m", "256": rb"\[38;5;"}
    assert {name for name, pattern in patterns.items() if re.search(pattern, output)} == colours


def test_it_is_ascii_when_asked_or_outside_utf8(view):
    for session in view("--ascii"), view(LC_ALL="C"):
        assert session.output.isascii()
        session.wait_for("2.00us")


def test_themes_are_found_by_name_and_cycled(view, tmp_path):
    folder = tmp_path / "btop" / "themes"
    folder.mkdir(parents=True)
    (folder / "mine.theme").write_text('theme[main_bg]="#00005f"\ntheme[main_fg]="#ee"\n')
    session = view("--theme", "mine", XDG_CONFIG_HOME=str(tmp_path))
    assert session.screen.buffer[0][11].bg == "00005f"
    session.send("T")
    session.wait_for("Theme: default")
    assert session.screen.buffer[0][11].bg == "121212"


def test_a_bad_theme_is_reported_with_its_line(own, executable, saved, tmp_path):
    theme = tmp_path / "bad.theme"
    theme.write_text('# mine\ntheme[main_fg]="blue"\n')
    session = own(Pty([executable, "view", saved, "--theme", theme]))
    assert session.wait_exit() == 2
    assert b"bad.theme:2: 'blue' is not a colour" in session.output

    session = own(Pty([executable, "view", saved, "--theme", "nonesuch"]))
    assert session.wait_exit() == 2
    for path in (ROOT / "themes").glob("*.theme"):
        assert path.stem.encode() in session.output
