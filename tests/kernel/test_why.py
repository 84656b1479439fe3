"""Slow and open calls say what they were doing, and whom they waited for."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harness import machine
from harness.why import check_adds_up, largest, names, share, slowest


@pytest.fixture
def upstream():
    """upstream(seconds) gives the port of a server that answers one client after so long."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        def answer(delay_s):
            with contextlib.suppress(OSError), server.accept()[0] as client:
                time.sleep(delay_s)
                client.send(b"!")

        def start(delay_s):
            threading.Thread(target=answer, args=[delay_s], daemon=True).start()
            return server.getsockname()[1]

        yield start


@pytest.fixture
def explain(launch, attach):
    """explain(line) is the call of handle() that the line makes."""
    def run(line, **options):
        target = launch("causes.c", **options)
        session = attach(target.pid, "handle")
        target.step(line)
        return slowest(session.stop(), "handle")

    return run


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_running_time_goes_through_pointers_and_inlined_code(explain, compiler):
    part = largest(explain("compute 200", compiler=compiler), "running")
    assert names(part["stack"]) == ["checksum_block", "checksum", "handle"]
    assert [frame.get("inlined") for frame in part["stack"]] == [True, None, None]
    lines = (machine.ROOT / "tests/targets/causes.c").read_text().splitlines()
    assert lines[part["stack"][1]["line"] - 1].strip() == "checksum_block();"


@pytest.mark.short
def test_a_sleep_is_ended_by_a_timer(explain):
    # It computes for a quarter of that, which must outweigh an emulator's slow system calls.
    call = explain("mixed 1600")
    part = largest(call, "blocked")
    assert names(part["stack"])[-2:] == ["nap", "handle"]
    assert (part["syscall"], part["waited_for"]["thread"]) == ("clock_nanosleep", "timer")
    assert part["ns"] == call["time"]["blocked_ns"] >= 1199e6
    assert "checksum" in names(largest(call, "running")["stack"])


@pytest.mark.parametrize("length_ms", [pytest.param(10, marks=pytest.mark.alone), 100])
def test_many_short_waits_add_up(explain, length_ms):
    call = explain(f"naps {length_ms}")
    assert "nap" in names(largest(call, "blocked")["stack"])
    in_naps = share(call, lambda part: part.get("syscall") == "clock_nanosleep")
    assert in_naps >= call["time"]["blocked_ns"] / call["duration_ns"] - 0.1


def test_short_waits_are_explained_when_there_are_too_many_to_send(launch, attach):
    session = attach(launch("causes.c", "4").pid, "handle")
    snapshot = session.snapshot_when(lambda seen: seen.function("handle")["completed"] > 100)
    for call in snapshot.function("handle")["slowest"]:
        assert "nap" in names(largest(call, "blocked")["stack"])


@pytest.mark.alone
def test_a_wait_is_not_lost_after_a_flurry_of_switches(explain):
    pinned = machine.on_one_cpu()
    call = explain("chatter 800", prefix=pinned)
    assert call["time"]["blocked_ns"] >= 795e6
    assert call["why"][0]["syscall"] == "clock_nanosleep" and call["why"][0]["ns"] > 720e6


def test_a_deep_stack_reaches_the_probed_function(explain):
    assert names(largest(explain("deep 30"), "blocked")["stack"])[-23:] == [
        "nap", *["descend"] * 21, "handle"]


@pytest.mark.short
def test_a_wait_names_the_thread_that_ended_it(explain):
    part = largest(explain("news 100"), "blocked")
    assert (part["syscall"], part["object"]) == ("futex", "has_news")
    assert part["waited_for"]["thread"] == "herald"
    assert {"announce", "herald"} <= set(names(part["waited_for"]["stack"]))


def test_a_wait_names_the_other_process_that_ended_it(launch, attach, tmp_path, perfdash):
    fifo = tmp_path / "odd \x1b[31m name"
    os.mkfifo(fifo)
    target = launch("causes.c")
    session = attach(target.pid, "handle")
    target.go(f"open {fifo}")
    session.snapshot_when(lambda seen: any(
        part.get("object") == str(fifo) for call in seen["open_calls"] for part in call["why"]))
    subprocess.run(["dd", "if=/dev/null", f"of={fifo}", "status=none"], check=True)
    target.wait_ready()
    part = largest(slowest(session.stop(), "handle"), "blocked")
    assert (part["syscall"], part["object"]) == ("openat", str(fifo))
    assert (part["waited_for"]["thread"], part["waited_for"]["stack"]) == ("dd", [])
    for options in ([], ["--format=trace"], ["--format=folded", "--why"]):
        report = perfdash("report", session.output, *options).stdout
        assert "[31m name" in report and "\x1b" not in report


@pytest.mark.parametrize("manner, syscall", [("recv", "recvfrom"), ("poll", "poll")])
def test_a_slow_upstream_has_its_address(explain, upstream, manner, syscall):
    port = upstream(0.1)
    part = largest(explain(f"{manner} {port}"), "blocked")
    assert (part["syscall"], part["object"]) == (syscall, f"127.0.0.1:{port}")
    assert "ask_upstream" in names(part["stack"])


def test_a_call_that_hung_before_attach_has_its_peer(launch, attach, upstream):
    target = launch("causes.c")
    port = upstream(60)
    target.go(f"poll {port}")
    machine.wait_until(lambda: "poll" in Path(f"/proc/{target.pid}/wchan").read_text(), "the poll")
    session = attach(target.pid, "handle")
    (call,) = session.snapshot_when(lambda seen: seen["elapsed_ns"] > 1e8)["open_calls"]
    assert call["before_attach"] and largest(call, "blocked")["object"] == f"127.0.0.1:{port}"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_all_that_queue_for_a_lock_blame_its_holder(launch, attach, perfdash, compiler):
    target = launch("held_lock.cpp", compiler=compiler)
    session = attach(target.pid, "serve")
    target.step("hold 200")
    calls = session.stop().function("serve")["slowest"]
    assert len(calls) == 3
    for call in calls:
        part = largest(call, "blocked")
        assert (part["object"], part["waited_for"]["thread"]) == ("cache_lock", "indexer")
        assert "rebuild_index" in names(part["waited_for"]["stack"])
    report = perfdash("report", session.output).stdout
    assert "3 of 3: waiting for cache_lock" in report
    assert re.search(r"ms blocked in pthread_mutex_lock under read_cache, on cache_lock, "
                     r"held by thread indexer in .*rebuild_index", report), report

    events = json.loads(perfdash("report", session.output, "--format=trace").stdout)["traceEvents"]
    ends = {phase: {event["tid"] for event in events if event["ph"] == phase} for phase in "sf"}
    assert part["waited_for"]["tid"] in ends["s"]
    assert ends["f"] == {call["tid"] for call in calls}
    slices = sorted((e["tid"], e["ts"], e["ts"] + e["dur"]) for e in events if e["ph"] == "X")
    assert not any(a[0] == b[0] and a[1] < b[1] < a[2] < b[2] for a in slices for b in slices)
    folded = perfdash("report", session.output, "--format=folded", "--why").stdout
    assert re.search(r"^serve;read_cache;.*;\[blocked on cache_lock\] \d{9}$", folded, re.M)


@pytest.mark.parametrize("waiters, perfdash_gets_cpu", [("150", True), ("200", False)])
def test_the_end_of_a_long_queue_still_blames_the_holder(launch, attach, waiters,
                                                         perfdash_gets_cpu):
    target = launch("held_lock.cpp", waiters)
    session = attach(target.pid, "serve")
    if not perfdash_gets_cpu:
        session.signal(signal.SIGSTOP)
    target.step("hold 500")
    session.signal(signal.SIGCONT)
    calls = session.stop().function("serve")["slowest"]
    assert [largest(call, "blocked")["waited_for"]["thread"] for call in calls] == ["indexer"] * 10


def test_a_waiting_thread_shows_the_holder_now(launch, attach):
    target = launch("held_lock.cpp")
    session = attach(target.pid, "serve")
    target.go("hold 60000")

    def see_holder(seen):
        """On a busy machine, a running thread's stack cannot always be caught."""
        leads = [call["why"][0] for call in seen["open_calls"] if call["age_ns"] > 1e8]
        return sum(bool((lead.get("waited_for") or {}).get("stack")) for lead in leads) == 3

    seen = session.snapshot_when(see_holder)
    for call in seen["open_calls"]:
        holder = largest(call, "blocked")["waited_for"]
        assert holder["thread"] == "indexer" and "rebuild_index" in names(holder["stack"])
    assert seen["deadlocks"] == []


@pytest.mark.parametrize("is_earlier", [False, pytest.param(True, marks=pytest.mark.short)])
def test_a_deadlock_is_reported(launch, attach, perfdash, tmp_path, is_earlier):
    target = launch("causes.c")
    tasks = Path(f"/proc/{target.pid}/task")
    if is_earlier:
        target.go("deadlock")
        machine.wait_until(lambda: [(task / "syscall").read_text().split()[3:4]
                                    for task in tasks.iterdir()] == [["0x2"]] * 2, "the deadlock")
    session = attach(target.pid, "handle", "--stuck=200ms",
                     "--on-stuck", 'echo "$PERFDASH_WHY" >why.part; mv why.part why')
    if not is_earlier:
        target.go("deadlock")
    assert "deadlock" in session.stderr.wait_for("stuck: handle")
    machine.wait_until((tmp_path / "why").exists, "the command")
    snapshot = session.stop()
    assert snapshot["deadlocks"] == [sorted(int(task.name) for task in tasks.iterdir())]
    assert {thread["thread"]: thread["lock"] for thread in snapshot["deadlocked"]} == {
        "causes": "second_lock", "rival": "first_lock"}
    assert largest(snapshot["open_calls"][0], "blocked")["reason"] == "deadlock"
    for text in ((tmp_path / "why").read_text(), perfdash("report", session.output).stdout):
        assert re.search(r"eadlock: .* waits in take_both for second_lock, held by ", text), text


def test_the_dashboard_shows_a_deadlock_in_no_probed_call(launch, terminal, executable):
    target = launch("causes.c")
    target.go("deadlock")
    screen = terminal([executable, "attach", target.pid, "nap"], columns=140)
    screen.wait_for("DEADLOCK")
    screen.press("3")
    screen.wait_for("take_both", "for second_lock, held by")


@contextlib.contextmanager
def cpu_quota(pid, quota_us, period_us):
    mounts = Path("/proc/mounts").read_text()
    old = re.search(r"^\S+ (\S+) cgroup \S*\bcpu\b", mounts, re.MULTILINE)
    found = old or re.search(r"^\S+ (\S+) cgroup2", mounts, re.MULTILINE)
    machine.require(found, "needs cgroups")
    root = Path(found[1])
    group = root / f"perfdash-test-{pid}"
    group.mkdir()
    try:
        machine.require(old or (group / "cpu.max").exists(), "needs the cpu controller")
        if old:
            (group / "cpu.cfs_period_us").write_text(str(period_us))
            (group / "cpu.cfs_quota_us").write_text(str(quota_us))
        else:
            (group / "cpu.max").write_text(f"{quota_us} {period_us}")
        (group / "cgroup.procs").write_text(str(pid))
        yield
    finally:
        (root / "cgroup.procs").write_text(str(pid))
        group.rmdir()


def test_throttling_is_told_from_other_waits_for_a_cpu(launch, attach, perfdash):
    target = launch("causes.c")
    session = attach(target.pid, "handle", "checksum")
    with cpu_quota(target.pid, 10_000, 100_000):
        target.step("compute 400")
    call = slowest(session.stop(), "handle")
    assert largest(call, "runnable")["reason"] == "throttled"
    assert share(call, lambda part: part.get("reason") == "throttled") > 0.6
    report = perfdash("report", session.output).stdout
    assert "throttled: its cgroup" in report and "(part of a slow handle)" in report


def test_a_shared_cpu_is_not_throttling(launch, attach):
    pinned = machine.on_one_cpu()
    target, rival = (launch("causes.c", prefix=pinned) for _ in range(2))
    session = attach(target.pid, "handle")
    rival.go("compute 60000")
    target.step("compute 200")
    call = slowest(session.stop(), "handle")
    assert "reason" not in largest(call, "runnable")
    assert share(call, lambda part: part["state"] == "runnable") > 0.3


@pytest.mark.parametrize("manner, state", [("block", "blocked"), ("spin", "running")])
def test_a_call_that_the_watcher_found_is_explained(launch, attach, manner, state):
    target = launch("busy.c")
    session = attach(target.pid, "handle")
    target.step()
    session.snapshot_when(lambda seen: seen.function("handle")["state"] == "sampled")
    target.step(f"{manner} 300")
    call = slowest(session.snapshot_when(
        lambda seen: slowest(seen, "handle")["duration_ns"] > 2e8), "handle")
    assert names(largest(call, state)["stack"])[-1] == "handle"
    assert share(call, lambda part: part["state"] in (state, "runnable")) > 0.9


@pytest.mark.parametrize("flags", ["", "-ldflags=-s"])
@pytest.mark.alone
def test_goroutines_that_queue_for_a_lock_blame_its_holder(launch, attach, flags):
    target = launch("causes.go", flags=flags)
    session = attach(target.pid, "main.handle")
    holder = target.step("lock 200")["holder"]
    calls = session.stop().function("main.handle")["slowest"]
    assert len(calls) == 3
    for call in calls:
        part = largest(call, "blocked")
        assert part["reason"] == "mutex" and "main.readCache" in names(part["stack"])
        assert flags or part["object"] == "main.cacheLock"
        assert part["waited_for"]["goroutine"] == holder
        assert "main.rebuildIndex" in names(part["waited_for"]["stack"])


def test_a_goroutine_says_why_it_was_parked(launch, attach, upstream):
    target = launch("causes.go")
    session = attach(target.pid, "main.handle", "--fields=main.handle=manner:gostr")
    port = upstream(0.1)
    for line in ("channel 100", "sleep 100", "compute 100", f"recv {port}"):
        target.step(line)
    row = session.stop().function("main.handle")
    calls = {call["fields"]["manner"]: call for call in row["slowest"]}
    for call in calls.values():
        check_adds_up(call)
    channel, sleep, recv = (largest(calls[key], "blocked") for key in ("channel", "sleep", "recv"))
    assert [part["reason"] for part in (channel, sleep, recv)] == ["channel", "sleep", "network"]
    assert channel["waited_for"]["goroutine"] == target.truth["producer"]
    assert "main.produce" in names(channel["waited_for"]["stack"])
    assert recv["object"] == f"127.0.0.1:{port}"
    assert "main.checksum" in names(largest(calls["compute"], "running")["stack"])
