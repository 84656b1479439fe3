"""run: probes come before main, and the command is otherwise left as it would be."""

import os
import pwd
import resource
import shutil
import signal
from pathlib import Path

import pytest

from harness import procfs
from harness.machine import tool, wait_until
from harness.snapshot import Snapshot

EARLY_CALLS = 7
SUDO = {"SUDO_UID": "65534", "SUDO_GID": "65534", "SUDO_USER": "nobody"}


@pytest.mark.guest
@pytest.mark.parametrize("flags", ["", "-static"])
def test_nothing_is_missed(perfdash, build, flags):
    program = build("hasty.c", flags=flags)
    result = perfdash("run", "early", "getppid", "-o", "-", "--", program, 42, status=42)
    snapshot = Snapshot(result.stdout)
    assert snapshot.function("early")["completed"] == EARLY_CALLS
    assert sum(row["calls"] for row in snapshot["functions"]) == 2 * EARLY_CALLS
    assert "euid=0\nto stderr\n" in result.stderr


def test_a_go_program(batch, build):
    session = batch("run", "runtime.schedinit", "--", build("goroutines.go"))
    session.close_input()
    assert session.result().total("runtime.schedinit") >= 1


@pytest.mark.parametrize("way", ["env", "shell", "script", "launcher"])
def test_wrappers_are_followed(perfdash, build, tmp_path, way):
    program = build("hasty.c")
    script = tmp_path / "script"
    script.write_text(f"#!/bin/sh\ncd / && exec {program}\n")
    script.chmod(0o755)
    command, runs = {
        "env": (["env", "A=1", "nice", program], 1),
        "shell": (["sh", "-c", f"{program} | cat; timeout 60 {program}"], 2),
        "script": ([script], 1),
        "launcher": ([build("hasty.c", flags="-DSTARTS"), program], 1),
    }[way]
    result = perfdash("run", "early", "-o", "-", "--", *command)
    assert Snapshot(result.stdout).total("early") == runs * EARLY_CALLS


@pytest.mark.parametrize("wrapper", [[], ["env"]])
def test_a_typo_is_an_error_before_main(perfdash, build, wrapper):
    result = perfdash("run", "eraly", "--", *wrapper, build("hasty.c"), status=1)
    assert "early" in result.stderr
    assert result.stdout == "" and "to stderr" not in result.stderr


@pytest.mark.parametrize("wrapper", [[], ["env"]])
def test_a_typo_in_a_loaded_library_is_not_waited_for(perfdash, build, wrapper):
    program = build("hasty.c", flags="-DLOADS")
    result = perfdash("run", "cbrt", "libc:maloc", "--", *wrapper, program, status=1)
    assert "malloc" in result.stderr and "to stderr" not in result.stderr


def test_a_typo_in_a_script_is_an_error_at_the_end(perfdash, build):
    result = perfdash("run", "eraly", "--", "sh", "-c", f"{build('hasty.c')}; :", status=1)
    assert "nothing ever matched 'eraly'" in result.stderr


def test_a_library_that_is_loaded_later(batch, build):
    session = batch("run", "cbrt", "--", build("hasty.c", flags="-DLOADS"))
    assert "Going on" in session.stderr.text
    session.snapshot_when(lambda now: any(row["calls"] for row in now["functions"]))
    session.close_input()
    assert session.wait() == 0


def test_a_command_that_cannot_start(perfdash, tmp_path):
    assert "No such file" in perfdash("run", "f", "--", tmp_path / "missing", status=1).stderr


def test_death_by_a_signal_is_passed_on(perfdash):
    result = perfdash("run", "libc:kill", "--", "sh", "-c", "kill -USR2 $$", status=None)
    assert result.returncode == 128 + signal.SIGUSR2 and "killed by SIGUSR2" in result.stderr


def test_the_command_inherits_nothing_of_ours(batch, tmp_path):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (777, 4096))

    options = ["--listen=0", "--log=log.csv", "libc:read"]
    session = batch("run", *options, "--", "cat", env=SUDO, preexec_fn=lower_limit)
    session.send("echo")
    session.stdout.wait_for("echo")
    process = Path(f"/proc/{session.snapshot()['target']['pid']}")
    status = dict(line.split(":\t") for line in (process / "status").read_text().splitlines())
    assert status["Uid"].split() == status["Gid"].split() == ["65534"] * 4
    assert status["Groups"].split() == [str(gid) for gid in os.getgrouplist("nobody", 65534)]
    assert [int(status[name], 16) for name in ("SigBlk", "SigIgn", "TracerPid")] == [0, 0, 0]
    assert sorted(os.listdir(process / "fd")) == ["0", "1", "2"]
    assert " 777 " in (process / "limits").read_text()
    environment = (process / "environ").read_text().split("\0")
    assert {"USER=nobody", f"HOME={pwd.getpwuid(65534).pw_dir}"} <= set(environment)
    assert not any(variable.startswith("SUDO_") for variable in environment)


def test_a_set_uid_program_keeps_its_privilege(perfdash, build, public_path):
    program = shutil.copy(build("hasty.c"), public_path)
    os.chown(program, 1, 1)
    os.chmod(program, 0o4755)
    result = perfdash("run", "early", "-o", "-", "--", program, env={**os.environ, **SUDO})
    expected = 65534 if os.statvfs(public_path).f_flag & os.ST_NOSUID else 1
    assert f"euid={expected}\n" in result.stderr
    assert Snapshot(result.stdout).total("early") == EARLY_CALLS


def test_the_command_survives_our_death_while_it_is_held(terminal, executable, build, tmp_path):
    # With no probe, the hold lasts for as long as the picker is open.
    line = f"{executable} run -- {build('hasty.c')}; cat"
    screen = terminal(line, env={"TMPDIR": tmp_path})
    screen.wait_for("early")
    (session,) = procfs.children(screen.pid)
    (command,) = (pid for pid in procfs.children(session) if procfs.status(pid)[0] == "t")
    assert Path(f"/proc/{command}/comm").read_text() == "hasty\n"
    (output,) = tmp_path.glob("perfdash-output-*")
    assert output.read_text() == ""
    os.kill(session, signal.SIGKILL)
    wait_until(lambda: output.read_text() == "euid=0\nto stderr\n", "the command's output")


@pytest.mark.parametrize("keep", [False, True])
def test_what_the_duration_does_to_the_command(batch, keep):
    options = ["--keep-running"] * keep
    session = batch("run", "libc:read", "-d", "0.3", *options, "--", "sh", "-c", "cat; echo over")
    session.result()
    if keep:
        session.send("alive")
        session.stdout.wait_for("alive")
        session.close_input()
    assert ("over" in session.stdout.drain().splitlines()) == keep


@pytest.mark.parametrize("lines", [3, 200_000])
def test_output_waits_for_the_dashboard_to_close(terminal, executable, build, tmp_path, lines):
    command = [executable, "run", "early", "--", build("hasty.c"), 5, lines]
    screen = terminal(command, env={"TMPDIR": tmp_path}, columns=160)
    assert "noise" not in screen.wait_for(lambda text: "exited" in text and "early" in text)
    screen.press("q")
    assert screen.wait_exit() == 5
    assert f"noise {lines}\nto stderr" in screen.tmux("capture-pane", "-p", "-S", "-")
    kept = [path.read_text().count("noise") for path in tmp_path.glob("perfdash-output-*")]
    assert kept == ([lines] if lines > 3 else [])


def test_with_no_probe_the_command_waits_for_the_picker(terminal, executable, build, tmp_path):
    screen = terminal([executable, "run", "-o", "a.json", "--", tool("env"), build("hasty.c")])
    screen.wait_for("Attach")
    screen.type("early")
    screen.wait_for(lambda text: text.count("early") > 1)
    screen.press("Enter")
    screen.wait_for("exited")
    screen.press("q")
    assert screen.wait_exit() == 0
    assert Snapshot((tmp_path / "a.json").read_text()).total("early") == EARLY_CALLS


def test_a_command_too_short_to_sample(perfdash, build):
    assert "give a PROBE" in perfdash("run", "--", build("hasty.c"), status=1).stderr
