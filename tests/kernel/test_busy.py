"""A busy target, under default settings: sampling may blur a figure, but hides no long call."""

import csv
import time

import pytest

from harness import machine
from harness.machine import wait_until
from harness.snapshot import outcomes

MS = 1_000_000
LINKS = [pytest.param({}, id="multi"), pytest.param({"PERFDASH_LINKS": "perf"}, id="perf")]


@pytest.fixture
def busy(launch, attach):
    """busy("busy.c", threads, probe, option...) returns once the guard has held the probe back."""

    def start(source, threads, probe, *options, under=(), **keywords):
        target = launch(source, threads, prefix=under)
        session = attach(target.pid, probe, *options, **keywords)
        target.step()
        session.snapshot_when(lambda now: now.function(probe)["sampled"], "the guard to act")
        return target, session

    return start


def stuck_calls(session):
    return [call for call in session.snapshot()["open_calls"] if call["stuck"]]


def names(call):
    return [frame["function"] for frame in call["stack"]]


@pytest.mark.parametrize("manner", [pytest.param("block", marks=pytest.mark.short),
                                    "spin", "poll", "trace"])
@pytest.mark.parametrize("env", LINKS[:1] if machine.IN_GUEST else LINKS)
@pytest.mark.guarded
def test_a_hang_among_busy_threads_is_stuck(busy, tmp_path, manner, env):
    target, session = busy("busy.c", 2, "handle", "--stuck=2s" if machine.IN_GUEST else
                           "--stuck=500ms", "--on-stuck=touch alarm", env=env)
    target.go(f"{manner} 1000000")
    wait_until((tmp_path / "alarm").exists, "the alarm")
    (call,) = stuck_calls(session)
    assert call["function"] == "handle" and "serve" in names(call)


@pytest.mark.parametrize("manner", ["block", "spin", "poll"])
def test_a_hung_goroutine_among_busy_ones_is_stuck(busy, manner):
    target, session = busy("busy.go", 0, "main.handle", "--stuck=500ms")
    target.go(f"{manner} 1000000")
    (call,) = wait_until(lambda: stuck_calls(session), "a stuck call")
    assert call["function"] == "main.handle" and "main.serve" in names(call)


@pytest.mark.parametrize("source, probe", [("busy.c", "handle"), ("busy.go", "main.handle")])
def test_a_loop_of_short_calls_is_never_stuck(busy, source, probe):
    _, session = busy(source, 1, probe, "--stuck=700ms")
    time.sleep(2.5)
    assert not any(call["stuck"] for call in session.stop()["open_calls"])
    assert "stuck:" not in session.stderr.drain()


def test_a_hang_outlasts_the_sampling(busy):
    target, session = busy("busy.c", 1, "handle", "--stuck=3s")
    target.go("block 1000000")
    session.stderr.wait_for("stuck: handle")
    assert session.snapshot().function("handle")["state"] == "live"


def assert_all_found(row, truths_ns):
    """The longest calls are those, within 60 ms below, and marked unless they were timed."""
    for call, truth_ns in zip(row["slowest"], sorted(truths_ns, reverse=True), strict=False):
        assert truth_ns - 60 * MS < call["duration_ns"] <= truth_ns
        assert call["at_least"] or call["duration_ns"] > truth_ns - 30 * MS
        assert names(call)[0] == row["name"] and len(call["stack"]) > 1
    assert len(row["slowest"]) >= len(truths_ns)
    assert row["max_ns"] == row["slowest"][0]["duration_ns"]


@pytest.mark.parametrize("manner", ["block", "spin", "poll", "deep"])
@pytest.mark.alone
def test_every_long_call_is_in_the_slowest_and_the_log(busy, tmp_path, manner):
    log = tmp_path / "calls.csv"
    target, session = busy("busy.c", 1, "handle", "descend", "--log", log, "--log-above=150ms")
    truths_ns = [target.step(f"{manner} {ms}")["took_ns"] for ms in (200, 300, 400)]
    row = session.stop().function("handle")
    assert_all_found(row, truths_ns)
    assert row["p99_ns"] < 10 * MS
    with log.open() as file:
        assert sum(line["name"] == "handle" for line in csv.DictReader(file)) == len(truths_ns)


@pytest.mark.alone
def test_a_long_wait_of_a_goroutine_is_in_the_slowest(busy):
    target, session = busy("busy.go", 0, "main.handle")
    truths_ns = [target.step(f"block {ms}")["took_ns"] for ms in (300, 400, 500)]
    time.sleep(0.1)
    slowest = session.stop().function("main.handle")["slowest"]
    for call, truth_ns in zip(slowest[:3], reversed(truths_ns), strict=True):
        assert truth_ns - 100 * MS < call["duration_ns"] <= truth_ns


def test_diff_fails_for_long_calls_that_were_found(busy, perfdash):
    target, session = busy("busy.c", 1, "handle")
    before = session.output.with_name("before.json")
    time.sleep(0.3)
    session.snapshot()
    session.output.rename(before)
    target.step("block 1500")
    session.stop()
    perfdash("diff", before, session.output, "--fail-above", "max=200%", status=3)


def test_a_quiet_function_stays_exact_beside_the_hot_one_that_it_jumps_to(busy):
    target, session = busy("busy.c", 1, "handle", "rare")
    for _ in range(20):
        target.step("rare 1")
    truth_ns = target.step("rare 300")["took_ns"]
    row = session.stop().function("rare")
    assert (row["state"], row["skipped_ns"], outcomes(row)) == ("live", 0, {"completed": 21})
    assert any("tail jump" in note for note in row["notes"])
    assert_all_found(row, [truth_ns])


def test_a_steady_function_is_not_sampled_for_a_burst_of_another(launch, attach):
    target = launch("steady_beside_burst.c")
    session = attach(target.pid, "steady", "hot")
    target.step()
    time.sleep(1)
    calls = target.step("last 300")["steady_calls"]
    snapshot = session.stop()
    assert snapshot.function("hot")["sampled"]
    assert not snapshot.function("steady")["sampled"]
    assert snapshot.total("steady") == calls


def test_a_quiet_function_does_not_keep_probes_in_a_hot_one_that_is_not_probed(launch, attach):
    target = launch("busy.c", 1)
    session = attach(target.pid, "rare", "--stuck=500ms")
    target.step()

    def is_cheap():
        before_ns = session.snapshot()["overhead"]["cost_ns"]
        time.sleep(0.1)
        return 0 < before_ns == session.snapshot()["overhead"]["cost_ns"]

    wait_until(is_cheap, "the shared exits to go")
    target.go("rare 1000000")
    session.stderr.wait_for("stuck: rare")
    row = session.stop().function("rare")
    assert (row["state"], row["calls"]) == ("live", 1)


@pytest.mark.alone
def test_percentiles_and_the_mean_are_a_fair_sample(launch, attach):
    target = launch("long_tail.c")
    session = attach(target.pid, "handle", "--limit", "p99>5ms")
    target.step("800")
    before = session.snapshot().function("handle")
    truth = target.step("2500")
    row = session.stop().function("handle")
    assert row["sampled"] and row["untimed"] < row["calls"] / 1000
    assert row["p99_ns"] > 39 * MS
    mean_ns = (row["total_ns"] - before["total_ns"]) / (row["completed"] - before["completed"])
    assert mean_ns == pytest.approx(truth["total_ns"] / truth["calls"], rel=0.15)
    assert "over limit: p99 of handle" in session.stderr.drain()


def two_seconds_apart(target, session):
    """Two rows of handle(), and the fewest and the most calls that were made between them."""

    def look():
        earlier = target.step("count")["calls"]
        return earlier, session.snapshot().function("handle"), target.step("count")["calls"]

    outer_start, before, inner_start = look()
    time.sleep(2)
    inner_end, row, outer_end = look()
    return before, row, inner_end - inner_start, outer_end - outer_start


@pytest.mark.parametrize("rivals", [0, pytest.param(3, marks=pytest.mark.alone)])
def test_the_calls_of_a_hot_loop_are_within_its_bounds(busy, launch, rivals):
    pinned = machine.on_one_cpu() if rivals else []
    for _ in range(rivals):
        launch("busy.c", prefix=pinned).step()
    target, session = busy("busy.c", 1, "handle", under=pinned)
    session.snapshot_when(lambda now: now.function("handle")["unseen"]["bounded_ns"], "bounds")
    before, row, fewest, most = two_seconds_apart(target, session)
    seen = row["calls"] - before["calls"]
    unseen = {key: row["unseen"][key] - before["unseen"][key] for key in row["unseen"]}
    assert fewest / 3 < seen + unseen["least"] <= most
    assert unseen["bounded_ns"] < row["skipped_ns"] - before["skipped_ns"] or (
        fewest <= seen + unseen["most"]
    )


@pytest.mark.alone
def test_a_turn_that_spans_intervals_is_counted_once(launch, attach):
    target = launch("paced.c")
    session = attach(target.pid, "handle", "--interval", "50ms")
    calls = target.step("3000")["calls"]
    row = session.stop().function("handle")
    assert row["sampled"]
    assert calls / 10 < row["calls"] + row["unseen"]["least"] <= calls


def test_other_work_of_a_thread_is_not_taken_for_calls(busy):
    target, session = busy("busy.c", 1, "handle")
    target.step("phases")
    time.sleep(1)
    before, row, _, most = two_seconds_apart(target, session)
    least = row["calls"] + row["unseen"]["least"] - before["calls"] - before["unseen"]["least"]
    assert row["sampled"] and 0 < least <= most


@pytest.mark.alone
def test_a_burst_is_cut_short_marked_and_raises_no_alarm(launch, attach):
    target = launch("bursts.c")
    session = attach(target.pid, "request", "match", "--limit", "request=mean>500us")
    for _ in range(2):
        calls = target.step()["calls"]
    snapshot = session.stop()
    request, match = snapshot.function("request"), snapshot.function("match")
    assert outcomes(request) == {"completed": 2000} and not request["sampled"]
    # Probing all of one burst would cost at least 200 ms.
    assert 2 * MS < max(call["probe_ns"] for call in request["slowest"]) < 100 * MS
    low, high = match["rate_range"]
    rate = calls / snapshot["elapsed_ns"] * 1e9
    assert low <= rate and (high is None or rate <= high)
    assert match["rate"] is None or match["rate"] == pytest.approx(rate, rel=0.25)
    assert "match now sampled" in session.stderr.drain()


@pytest.mark.unguarded
def test_the_time_of_probes_inside_a_call_raises_no_alarm(launch, attach):
    target = launch("bursts.c")
    alarms = ["--limit", "request=p999>150ms", "--stuck", "request=150ms"]
    session = attach(target.pid, "request", "match", *alarms)
    target.step()
    assert session.stop().function("request")["max_ns"] > 150 * MS
    assert "stuck:" not in session.stderr.drain() and "over limit" not in session.stderr.text


def test_the_watchdog_finds_a_hung_redis_under_full_load(redis, attach, spawn):
    load = ["-s", redis.socket, "-q", "-t", "get", "-P", "16", "-n", "2000000000"]
    spawn([machine.tool("redis-benchmark"), *load])
    session = attach(redis.pid, "*Command", "--stuck", "1s")
    session.snapshot_when(lambda now: now.function("getCommand")["sampled"], "the guard to act")
    for _ in range(20):
        redis.cli("KEYS", "*")
    spawn(redis.cli_command("DEBUG", "SLEEP", "30"))
    session.stderr.wait_for("stuck: debugCommand")
    session.stderr.wait_for("stuck: processCommand")
    snapshot = session.stop()
    assert outcomes(snapshot.function("keysCommand")) == {"completed": 20}
    assert all(row["calls"] for row in snapshot["functions"] if row["sampled"])
