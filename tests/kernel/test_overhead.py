"""What perfdash does to keep its cost down, and that the figures stay true while it does."""

import pytest

from harness.machine import wait_until
from harness.snapshot import outcomes
from harness.truth import from_callers, heat, settled


@pytest.mark.unguarded
def test_a_hot_function_is_timed_from_its_callers_without_losing_a_call(launch, attach):
    target = launch("hot.c")
    session = attach(target.pid, "wrapper")
    calls = heat(target, session, "direct 30000", "wrapper") + target.step("direct 30000")["calls"]
    assert outcomes(session.stop().function("wrapper")) == {"completed": calls}


@pytest.mark.unguarded
def test_a_new_caller_is_counted_at_once_and_timed_once_learned(launch, attach):
    target = launch("hot.c")
    session = attach(target.pid, "wrapper")
    calls = heat(target, session, "direct 30000", "wrapper")
    target.step("pointer 1")
    # That one call is timed only if it is held up for long enough, as on a busy machine.
    session.snapshot_when(lambda now: now.function("wrapper")["in_flight"] == 0, "the call to end")
    first = session.snapshot().function("wrapper")
    assert outcomes(first) in ({"completed": calls, "untimed": 1}, {"completed": calls + 1})
    assert any("new caller" in note for note in first["notes"]) == (first["untimed"] == 1)
    target.step("pointer 5000")
    row = session.stop().function("wrapper")
    assert (row["calls"], row["completed"]) == (calls + 5001, first["completed"] + 5000)


@pytest.mark.unguarded
def test_a_function_that_is_left_by_longjmp_gets_its_own_exits_back(launch, attach):
    target = launch("hot.c")
    session = attach(target.pid, "wrapper")
    calls = heat(target, session, "direct 30000", "wrapper")
    target.step("escape 5")
    settled(session, "wrapper", completed=calls, abandoned=5)
    wait_until(lambda: not from_callers(session, "wrapper"), "the planned exits to come back")
    target.step("pointer 1000")
    settled(session, "wrapper", completed=calls + 1000, abandoned=5)


@pytest.mark.unguarded
def test_a_rare_function_keeps_its_exits_without_a_guard(launch, attach):
    target = launch("hot.c")
    session = attach(target.pid, "handler")
    for _ in range(3):
        target.step("noise 20000")
        session.snapshot()
    target.step("handler 3")
    assert outcomes(session.stop().function("handler")) == {"completed": 3}


@pytest.mark.unguarded
def test_returns_sites_never_relies_on_callers(launch, attach):
    target = launch("hot.c")
    session = attach(target.pid, "wrapper", "--returns", "sites")
    target.step("direct 60000")
    target.step("pointer 1000")
    assert not from_callers(session, "wrapper")
    assert outcomes(session.stop().function("wrapper")) == {"completed": 61000}


@pytest.mark.guest
def test_the_trampoline_hides_no_caller_from_a_stack(launch, attach, tmp_path):
    release = tmp_path / "release"
    release.write_bytes(b"\0")
    target = launch("trampolined.c")
    session = attach(target.pid, "spin", "outer")
    target.go(str(release))
    snapshot = session.snapshot_when(
        lambda now: len(now["open_calls"]) == 2 and all(one["stack"] for one in now["open_calls"]),
        "both calls to have a stack",
    )
    with release.open("r+b") as file:
        file.write(b"\1")
    target.wait_ready()
    for name in ("spin", "outer"):
        assert any(site["instruction"] == "trampoline" for site in snapshot.function(name)["plan"])
    for call in (*snapshot["open_calls"], *session.stop().function("spin")["slowest"]):
        assert [frame["function"] for frame in call["stack"][:3]] == ["spin", "outer", "main"]


@pytest.mark.unguarded
def test_floor_and_net_mean_take_off_the_probes_own_time(launch, attach):
    target = launch("hot.c")
    session = attach(target.pid, "checked", "inner", "--returns", "sites")
    target.step("checked 2000")
    snapshot = session.stop()
    row = snapshot.function("checked")
    assert row["floor_ns"] > 0 and row["nested_ns"] > 0
    taken_off_ns = row["floor_ns"] + row["nested_ns"] / row["completed"]
    assert row["net_mean_ns"] == pytest.approx(max(row["mean_ns"] - taken_off_ns, 0), abs=2)
    # It does next to nothing, so most calls are all floor and nested probes.
    assert taken_off_ns == pytest.approx(row["p50_ns"], rel=0.5)
    assert snapshot.function("inner")["nested_ns"] == 0
    assert snapshot["overhead"]["cost_ns"] > 0


def test_the_guard_samples_malloc_and_leaves_other_rows_exact(launch, attach):
    target = launch("hot.c")
    session = attach(target.pid, "libc:malloc", "allocate")
    made = target.step("malloc 2500")["calls"]
    snapshot = session.snapshot()
    row = snapshot.function("malloc")
    assert row["state"] == "sampled" and any("estimate" in note for note in row["notes"])
    assert 0 < row["completed"] <= row["calls"] < made / 2
    assert row["p50_ns"] > 0 and row["abandoned"] == 0
    assert outcomes(snapshot.function("allocate")) == {"completed": 1}
    assert any("self time" in note for note in snapshot.function("allocate")["notes"])
    assert session.stderr.find(lambda line: "now sampled" in line) is not None

    session.snapshot_when(lambda now: now.function("malloc")["state"] == "live", "sampling to end")


def test_the_guard_pauses_where_probes_are_slow_to_remove(launch, attach):
    target = launch("hot.c")
    session = attach(target.pid, "libc:malloc", env={"PERFDASH_LINKS": "perf"})
    target.step("malloc 1000")
    row = session.snapshot().function("malloc")
    assert row["state"] == "paused" and any("paused" in note for note in row["notes"])
    target.step("malloc 100")
    assert session.stop().function("malloc")["calls"] == row["calls"]


@pytest.mark.parametrize("command, limit", [("attach", 0.1), ("run", None)])
def test_the_guard_is_on_for_attach_and_off_for_run(launch, batch, build, command, limit):
    if command == "attach":
        session = batch("attach", launch("hot.c").pid, "wrapper")
    else:
        session = batch("run", "wrapper", "--", build("hot.c"))
    assert session.snapshot()["overhead"]["limit"] == limit
