"""C++20 coroutines and Rust's async functions: one call is all of its resumptions."""

import pytest

from harness import why
from harness.snapshot import outcomes
from harness.targets import SOURCES
from harness.truth import builds, settled

MS = 1_000_000
CXX = builds("gcc -std=c++20", "clang -std=c++20", "gcc -std=c++20 -O0", "clang -std=c++20 -O0")
RUST = pytest.mark.parametrize("flags", ["", "-Csymbol-mangling-version=v0", "-Copt-level=0"])


def check_times(row, truth, calls):
    """The target's own clocks run inside ours, and 20 ms lie just outside a lazy call."""
    assert outcomes(row) == {"completed": calls} and row["is_async"]
    assert truth["total_ns"] <= row["total_ns"] < truth["total_ns"] + calls * 19 * MS
    assert row["running_ns"] >= truth["running_ns"] and row["suspended_ns"] >= calls * 6 * MS
    assert row["running_ns"] + row["suspended_ns"] == row["total_ns"]
    assert all(call["suspended_ns"] >= 6 * MS for call in row["slowest"])


@CXX
def test_a_coroutine_is_timed_from_its_start_to_its_end(launch, attach, built):
    target = launch("tasks.cpp", **built)
    names = ("lazy", "eager", "detached")
    session = attach(target.pid, *names, "outer")
    truths = {name: target.step(f"{name} 5") for name in names}
    snapshot = session.snapshot()
    for name in names:
        check_times(snapshot.function(name), truths[name], 5)
    for line in ("quick 3", "nested 2", "drop 4", "unstarted 6"):
        target.step(line)
    snapshot = session.stop()
    assert outcomes(snapshot.function("eager")) == {"completed": 8}
    assert outcomes(snapshot.function("lazy")) == {"completed": 9, "abandoned": 4}
    assert outcomes(snapshot.function("outer")) == {"completed": 2}
    assert snapshot.function("outer")["min_ns"] >= 28 * MS


@pytest.mark.unguarded
@builds("gcc -std=c++20", "clang -std=c++20")
def test_a_coroutine_may_be_resumed_before_it_has_returned(launch, attach, built):
    target = launch("tasks.cpp", **built)
    session = attach(target.pid, "racer")
    target.step("race 3000")
    assert outcomes(session.stop().function("racer")) == {"completed": 3000}


@RUST
def test_an_async_function_is_timed_from_its_first_poll(launch, attach, flags):
    target = launch("tasks.rs", compiler="recent rustc", flags=flags)
    session = attach(target.pid, "tasks::small", "tasks::large")
    for name in ("small", "large"):
        truth = target.step(f"{name} 5")
        check_times(session.snapshot().function(f"tasks::{name}"), truth, 5)
    target.step("drop 3")
    snapshot = settled(session, "tasks::small", completed=5, abandoned=3)
    assert len(snapshot["functions"]) == 2
    call = why.slowest(snapshot, "tasks::small")
    why.check_adds_up(call)
    assert why.share(call, lambda part: part.get("reason") == "await") > 0
    assert any("nanosleep" in (part.get("syscall") or "") for part in call["why"])


@RUST
def test_an_async_function_is_split_and_filtered_by_its_parameters(launch, attach, flags):
    target = launch("tasks.rs", compiler="recent rustc", flags=flags)
    rules = ("--by", "tasks::small=tenant", "--where", "tasks::large=ms > 4")
    session = attach(target.pid, "tasks::small", "tasks::large", *rules)
    target.step("small 3")
    target.step("large 2")
    snapshot = session.stop()
    by = {split["value"]: split["completed"] for split in snapshot.function("tasks::small")["by"]}
    assert by == {"tenant0": 2, "tenant1": 1}
    assert [snapshot.function("tasks::large")[key] for key in ("calls", "filtered")] == [0, 2]


def test_a_coroutine_has_its_parameters(launch, attach, perfdash):
    target = launch("tasks.cpp", flags="-std=c++20")
    assert "(int64_t pause_ns)" in perfdash("list", target.path, "lazy").stdout
    session = attach(target.pid, "lazy", "eager", "--fields", "lazy=*", "--fields", "eager=*")
    target.step("lazy 1")
    target.step("eager 1")
    for row in session.stop()["functions"]:
        assert row["slowest"][0]["fields"] == {"pause_ns": 4 * MS}


def test_inlined_drops_are_seen_and_inlined_bodies_say_what_they_count(launch, attach):
    target = launch("tasks.rs", compiler="recent rustc")
    session = attach(target.pid, "tasks::small", "tasks::inner")
    target.step("cancel 3")
    snapshot = session.stop()
    small = snapshot.function("tasks::small")
    assert outcomes(small) == {"abandoned": 3}
    assert any(site["reason"] == "in inlined code" for site in small["plan"])
    (inner,) = (row for row in snapshot["functions"] if row is not small)
    assert inner["calls"] == 6 and "resumptions" in " ".join(inner["notes"])


def test_an_async_call_that_panics_is_abandoned(launch, attach):
    target = launch("tasks.rs", compiler="recent rustc")
    session = attach(target.pid, "tasks::failing")
    target.step("panic 2")
    settled(session, "tasks::failing", abandoned=2)


def test_a_pending_async_call_is_stuck_at_its_await(launch, attach):
    target = launch("tasks.rs", compiler="recent rustc")
    session = attach(target.pid, "tasks::small", "--stuck=200ms")
    target.step("hang 1")
    session.stderr.wait_for("stuck: tasks::small")
    (call,) = session.stop()["open_calls"]
    lines = (SOURCES / "tasks.rs").read_text().splitlines()
    assert (call["state"], call["stuck"]) == ("suspended", True)
    assert "the await of small()" in lines[call["stack"][0]["line"] - 1]
    assert why.largest(call, "blocked")["reason"] == "await"


def test_a_pending_coroutine_is_in_flight(launch, attach):
    target = launch("tasks.cpp", flags="-std=c++20")
    target.step("hang 1")
    session = attach(target.pid, "lazy")
    target.step("hang 2")
    snapshot = session.stop()
    assert outcomes(snapshot.function("lazy")) == {"in_flight": 2}
    assert [call["state"] for call in snapshot["open_calls"]] == ["suspended"] * 2


@pytest.mark.parametrize(
    "source, compiler, flags, name, line",
    [
        ("tasks.cpp", "clang", "-std=c++20 -g0", "lazy", "lazy 3"),
        ("tasks.rs", "recent rustc", "-Cstrip=debuginfo", "tasks::small", "small 3"),
    ],
)
def test_without_dwarf_rows_say_that_they_count_resumptions(
    launch, attach, source, compiler, flags, name, line
):
    target = launch(source, compiler=compiler, flags=flags)
    session = attach(target.pid, name)
    target.step(line)
    rows = session.stop()["functions"]
    assert max(row["calls"] for row in rows) == 6
    assert all("resumptions" in " ".join(row["notes"]) for row in rows)
