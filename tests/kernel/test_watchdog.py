"""The watchdog, its commands, and going on after a restart."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness.machine import ROOT, wait_until
from harness.snapshot import Snapshot


def lines_of(path):
    return path.read_text().splitlines() if path.exists() else []


def functions_on(stack):
    return [frame["function"] for frame in stack]


def test_evidence_comes_first_and_details_by_environment(launch, attach, tmp_path):
    target = launch("service.c")
    command = 'cp "$PERFDASH_SNAPSHOT" copy.json; env | grep ^PERFDASH_ >>details; echo done'
    options = ["-i", "1h", "--stuck=50ms", "--cooldown=0", "--on-stuck", command]
    session = attach(target.pid, "stall", *options)
    target.step("hang 1")
    session.stderr.wait_for("command exited with status 0")
    details = dict(line.split("=", 1) for line in lines_of(tmp_path / "details"))
    (call,) = Snapshot((tmp_path / "copy.json").read_text())["open_calls"]
    assert call["age_ns"] >= 50_000_000
    assert details["PERFDASH_FUNCTION"] == "stall"
    for name in ("pid", "tid", "age_ns"):
        assert details[f"PERFDASH_{name.upper()}"] == str(call[name])

    session.snapshot()
    target.step("release")
    session.stop()
    assert session.stderr.drain().count("running the --on-stuck command") == 1
    assert "stuck: stall for " in session.stderr.text and "  done\n" in session.stderr.text


def test_evidence_among_many_functions_is_an_excerpt(launch, attach, perfdash, tmp_path):
    target = launch("service.c")
    session = attach(target.pid, "stall", "libc:_*", "--stuck=stall=50ms", "-q")
    target.step("hang 1")
    session.stderr.wait_for("evidence in")
    (path,) = tmp_path.glob("perfdash-stuck-*.json")
    evidence = Snapshot(path.read_text())
    assert evidence.function("stall")["in_flight"] == 1
    kept, probed = len(evidence["functions"]), len(session.stop()["functions"])
    assert kept < 100
    assert f"{kept} of {probed} functions" in perfdash("report", path).stdout


def test_many_stuck_threads_start_one_command(launch, attach):
    target = launch("service.c")
    session = attach(target.pid, "stall", "--stuck=50ms", "--cooldown=1h", "--on-stuck=exit 3")
    target.step("hang 200")
    session.stderr.wait_for("command failed: it exited with status 3")
    session.snapshot_when(lambda now: now.function("stall")["in_flight"] == 200)
    session.stop()
    assert session.stderr.drain().count("running the --on-stuck command") == 1


def test_a_hanging_command_blocks_nothing_and_inherits_nothing(launch, attach, tmp_path):
    target = launch("service.c")
    options = ["--stuck=stall=50ms", "--cooldown=200ms", "--listen=0", "--log=log.csv"]
    options += ["--on-stuck", "echo $$ >>pids; exec sleep 60"]
    session = attach(target.pid, "serve", *options, env={"TMPDIR": str(tmp_path)})
    try:
        target.step("hang 2")
        wait_until(lambda: len(lines_of(tmp_path / "pids")) == 2, "a command for each call")
        session.stop()
        assert "is still running" in session.stderr.drain()
        assert "stuck: serve" not in session.stderr.text
        for pid in lines_of(tmp_path / "pids"):
            assert os.getsid(int(pid)) == int(pid)
            assert sorted(os.listdir(f"/proc/{pid}/fd")) == ["0", "1", "2"]
            assert re.search(r"SigBlk:\t0+\nSigIgn:\t0+\n", Path(f"/proc/{pid}/status").read_text())
    finally:
        for pid in lines_of(tmp_path / "pids"):
            os.kill(int(pid), signal.SIGKILL)


def test_a_limit(launch, attach, tmp_path):
    target = launch("service.c")
    command = "echo $PERFDASH_REASON $PERFDASH_FUNCTION $PERFDASH_LIMIT_NS"
    limits = ["--limit=respond=p99>1ms", "--limit=mean>1h", "--on-limit", command]
    session = attach(target.pid, "-i", "20ms", *limits)
    target.step("slow 60")
    session.stderr.wait_for("p99 respond 1000000")
    session.stop()
    assert session.stderr.drain().count("over limit: ") == 1
    assert len(list(tmp_path.glob("perfdash-limit-*.json"))) == 1


def test_a_stop_of_the_target_is_not_over_a_limit(launch, attach):
    target = launch("service.c")
    session = attach(target.pid, "stall", "-i", "500ms", "--limit=p50>800ms", "-q")

    def hang():
        target.step("hang 40")
        session.snapshot_when(lambda seen: seen.function("stall")["in_flight"] == 40)

    hang()
    target.signal(signal.SIGSTOP)
    time.sleep(1.2)
    target.signal(signal.SIGCONT)
    target.step("release")
    held_up = session.snapshot().function("stall")
    assert held_up["completed"] == 40 and held_up["min_ns"] > 1e9
    time.sleep(1.2)

    hang()
    time.sleep(1)
    assert not list(session.output.parent.glob("perfdash-limit-*.json"))
    target.step("release")
    assert " in 40 calls" in session.stderr.wait_for("over limit: p50 of stall")


def test_only_the_true_successor_is_adopted(launch, attach, build, tmp_path):
    program = Path(shutil.copy(build("service.c"), tmp_path / f"service-{os.getpid()}"))
    bystander = launch(program)
    old = launch(program)
    session = attach(old.pid, "respond", "--reattach")
    old.step("slow 2")
    old.step("fork")
    old.signal(signal.SIGKILL)

    program.unlink()
    shutil.copy(build("service.c", flags="-O0"), program)
    client = launch(program, "--client")
    session.stderr.wait_for(f"pid {client.pid} is not taken")
    new = launch(program)
    assert str(new.pid) in session.stderr.wait_for("reattached")
    for process, calls in ((bystander, 10), (client, 20), (new, 3)):
        process.step(f"slow {calls}")
    assert session.stop().function("respond")["calls"] == 5


def wait_until_asleep(redis):
    wait_until(lambda: "nanosleep" in Path(f"/proc/{redis.pid}/wchan").read_text(), "DEBUG SLEEP")


def test_redis_that_was_stuck_before_attach(redis, spawn, attach):
    spawn(redis.cli_command("DEBUG", "SLEEP", "30"))
    wait_until_asleep(redis)
    session = attach(redis.pid, "*Command", "--stuck=100ms")
    assert "at least" in session.stderr.wait_for("stuck: debugCommand")
    calls = {call["function"]: call for call in session.stop()["open_calls"]}
    assert calls["debugCommand"]["before_attach"]
    assert {"debugCommand", "main"} <= set(functions_on(calls["debugCommand"]["stack"]))


def test_slow_keys_shows_the_path_from_main(redis, attach):
    redis.cli("DEBUG", "POPULATE", "100000")
    session = attach(redis.pid, "keysCommand")
    redis.cli("KEYS", "none*")
    path = functions_on(session.stop().function("keysCommand")["slowest"][0]["stack"])
    assert path.index("processCommand") < path.index("aeMain") < path.index("main")


def test_the_documented_recipe_restarts_redis(executable, spawn, public_path):
    page = (ROOT / "docs" / "watchdog.md").read_text()
    start, watch, hang = re.findall(r"```sh\n(.*?)```", page.partition("## Restart")[2], re.S)[:3]
    pid_file = public_path / "redis.pid"
    watch = watch.replace("sudo perfdash", f"exec {shlex.quote(str(executable))}")

    def shell(script):
        return spawn(["sh", "-c", script], cwd=public_path)

    def answers():
        ping = ["redis-cli", "-s", public_path / "redis.sock", "PING"]
        return subprocess.run(ping, capture_output=True).stdout == b"PONG\n"

    try:
        shell(start).wait()
        wait_until(lambda: lines_of(pid_file) and answers(), "redis")
        old = int(pid_file.read_text())
        session = shell(watch.strip() + " -o last.json")
        session.stderr.wait_for("perfdash: attached")
        shell(hang)
        line = session.stderr.wait_for("reattached")
        wait_until(answers, "the new redis")
        new = int(pid_file.read_text())
        assert new != old and str(new) in line
        session.signal(signal.SIGINT)
        assert session.wait() == 0
        session.stderr.drain()
        snapshot = Snapshot((public_path / "last.json").read_text())
        assert snapshot.function("debugCommand")["abandoned"] == 1
        assert snapshot.function("pingCommand")["completed"] >= 1
        assert snapshot["open_calls"] == [] and answers()
    finally:
        for pid in lines_of(pid_file):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
