"""What the live commands refuse before they need any privilege."""

import os
import shutil

import pytest

from harness.machine import tool

NO_PID = 2**22 + 1


@pytest.mark.parametrize(
    "words, message",
    [
        ("atach 1", "did you mean 'attach'?"),
        ("attach", "needs a TARGET"),
        ("attach 1 --durration 2", "did you mean --duration?"),
        ("attach 1 -batch", "did you mean --batch?"),
        ("attach 1 -d", "--duration needs a value"),
        ("attach 1 -d soon", "--duration: "),
        ("attach 1 -d 0", "above zero"),
        ("attach 1 -i 1ms", "at least 10ms"),
        ("attach 1 --batch=yes", "takes no value"),
        ("attach 1 --auto=0", "--auto: "),
        ("attach 1 --returns often", "auto, sites or trampoline"),
        ("attach 1 --max-overhead 0", "neither 'off' nor"),
        ("attach 1 --fields read", "expected PROBE=LIST"),
        ("attach 1 --fields read=fd:int", "unknown type 'int'"),
        ("attach 1 --by usdt:a:b=fd", "no field is called 'fd'"),
        ("attach 1 --span job=begin", "2 to 8 points"),
        ("attach 1 --span-key job=id", "no span called 'job'"),
        ("attach 1 --limit read=p42>1ms", "'p42' cannot have a limit"),
        ("attach 1 read --on-stuck true", "needs --stuck"),
        ("attach 1 --stuck 1s --on-stuck true", "needs a PROBE"),
        ("attach 1 read --log-above 1ms", "needs --log"),
        ("attach 1 read --json -o -", "only one of"),
        ("attach 1 --preset postgres", "postgresql, redis"),
        ("attach 1 --preset missing.ini", "missing.ini"),
        ("run read true", "needs -- and a command"),
    ],
)
def test_bad_usage(perfdash, words, message):
    # A pid that cannot exist, so that nothing is probed if a check goes missing.
    result = perfdash(*(NO_PID if word == "1" else word for word in words.split()), status=2)
    assert message in result.stderr
    assert len(result.stderr.splitlines()) <= 2 and result.stdout == ""


@pytest.mark.parametrize("command", "attach run demo list doctor view report diff merge".split())
def test_help_fits_a_terminal_and_has_examples(perfdash, command):
    text = perfdash(command, "--help").stdout
    assert f"perfdash {command}" in text.partition("Examples:")[2]
    assert max(len(line) for line in text.splitlines()) <= 80


def test_no_such_process(perfdash):
    assert f"no such process: {NO_PID}" in perfdash("attach", NO_PID, "f", status=1).stderr
    assert "'\\x1b[2J'" in perfdash("attach", "\x1b[2J", "f", status=1).stderr


def test_unrelated_namesakes_are_listed(perfdash, spawn, tmp_path):
    name = f"sleeper-with-a-long-name-{os.getpid()}"
    program = shutil.copy(tool("sleep"), tmp_path / name)
    pids = [spawn(["a\ntitle", seconds], executable=program).pid for seconds in (100, 200)]
    message = perfdash("attach", name, "f", status=1).stderr
    assert "2 unrelated processes" in message and len(message.splitlines()) == 2
    assert all(f"{pid} (" in message for pid in pids)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bad_preset_gets_file_and_line(perfdash, tmp_path, encoding):
    preset = tmp_path / "team.ini"
    preset.write_bytes("[probes]\r\nprobe = f\r\non-stuck = reboot\r\n".encode(encoding))
    message = perfdash("attach", NO_PID, "--preset", preset, status=2).stderr
    assert f"{preset}:3: 'on-stuck' belongs on the command line" in message
