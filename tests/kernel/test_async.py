"""C++20 coroutines and Rust's async functions: one call is all of its resumptions."""

import re
from collections import Counter

import pytest

from harness import why
from harness.snapshot import outcomes
from harness.targets import SOURCES
from harness.truth import builds, settled

MS = 1_000_000
CXX = builds("gcc -std=c++20", "clang -std=c++20", "gcc -std=c++20 -O0", "clang -std=c++20 -O0")
RUST = pytest.mark.parametrize("flags", ["", "-Csymbol-mangling-version=v0", "-Copt-level=0"])
OPTIMISED = pytest.mark.parametrize("flags", ["", "-Csymbol-mangling-version=v0"])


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


def test_inlined_drops_are_seen(launch, attach):
    target = launch("tasks.rs", compiler="recent rustc")
    session = attach(target.pid, "tasks::small", "tasks::inner")
    target.step("cancel 3")
    snapshot = session.stop()
    small = snapshot.function("tasks::small")
    assert outcomes(small) == {"abandoned": 3}
    assert any(site["reason"] == "in inlined code" for site in small["plan"])
    assert outcomes(snapshot.function("tasks::inner")) == {"completed": 3}


def test_a_drop_that_only_follows_completion_does_not_stand_for_cancelling(launch, attach):
    flags = "-Ccodegen-units=1 -Cpanic=abort"
    target = launch("merged_drops.rs", compiler="recent rustc", flags=flags)
    row = attach(target.pid, "merged_drops::second").stop().function("merged_drops::second")
    drops = [site for site in row["plan"] if site["role"] == "drop"]
    assert len(drops) > 1 or any("dropped unseen" in note for note in row["notes"])


def is_inlined(row):
    return any(site["reason"] == "after its state is stored" for site in row["plan"])


@OPTIMISED
def test_an_inlined_async_function_is_timed_without_its_parent(launch, attach, flags):
    target = launch("tasks.rs", compiler="recent rustc", flags=flags)
    session = attach(target.pid, "tasks::child", "tasks::parent", "--by", "tasks::child=tenant")
    truth = target.step("child 3")
    snapshot = session.snapshot()
    child = snapshot.function("tasks::child")
    check_times(child, truth, 3)
    assert is_inlined(child) and len(snapshot["functions"]) == 2
    assert snapshot.function("tasks::parent")["total_ns"] >= child["total_ns"] + 3 * 40 * MS
    assert {split["value"]: split["completed"] for split in child["by"]} == {
        "tenant0": 2,
        "tenant1": 1,
    }
    call = why.slowest(snapshot, "tasks::child")
    why.check_adds_up(call)
    names = [frame["function"] for frame in call["stack"]]
    assert names[0] == "tasks::child" and names[1].startswith("tasks::parent")
    target.step("child-drop 2")
    target.step("child-panic 1")
    settled(session, "tasks::child", completed=3, abandoned=3)


@OPTIMISED
def test_inlined_calls_are_told_apart_however_they_are_awaited(launch, attach, flags):
    target = launch("tasks.rs", compiler="recent rustc", flags=flags)
    names = ("looped", "generic", "winner", "loser", "immediate", "branch")
    session = attach(target.pid, *(f"tasks::{name}" for name in names))
    target.step("mixed 2")
    target.step("select 3")
    rows = session.stop()["functions"]
    counts = {name: Counter() for name in names}
    for row in rows:
        counts[row["name"].split("::")[1]].update(outcomes(row))
        assert is_inlined(row)
    assert counts == {
        "looped": {"completed": 6},
        "generic": {"completed": 4},
        "winner": {"completed": 2},
        "loser": {"abandoned": 2},
        "immediate": {"completed": 2},
        "branch": {"completed": 3},
    }


def test_an_inlined_body_that_cannot_be_followed_gets_no_figures(launch, attach):
    target = launch("tasks.rs", compiler="recent rustc")
    session = attach(target.pid, "tasks::dissolved", "tasks::mixed", "tasks::partly")
    session.stderr.wait_for("tasks::dissolved is not probed: it is async, and inlined into")
    marks = {row["name"]: row.get("count_accuracy") for row in session.stop()["functions"]}
    assert marks == {"tasks::mixed": None, "tasks::partly": "at_least"}


def test_the_plan_that_is_listed_is_the_one_that_is_used(launch, attach, perfdash):
    target = launch("tasks.rs", compiler="recent rustc")
    for row in attach(target.pid, "tasks::child", "tasks::large").stop()["functions"]:
        listed = perfdash("list", target.path, row["name"], "--plan").stdout
        assert "timed from its first resumption to its end" in listed
        sites = re.findall(r"^    (\w+) +(0x\w+) ", listed, re.MULTILINE)
        assert sites == [(site["role"], site["address"]) for site in row["plan"]]


def test_an_async_call_that_panics_is_abandoned(launch, attach):
    target = launch("tasks.rs", compiler="recent rustc")
    session = attach(target.pid, "tasks::failing")
    target.step("panic 2")
    settled(session, "tasks::failing", abandoned=2)


@pytest.mark.parametrize("name, line", [("small", "hang 1"), ("child", "child-hang 1")])
def test_a_pending_async_call_is_stuck_at_its_await(launch, attach, name, line):
    target = launch("tasks.rs", compiler="recent rustc")
    session = attach(target.pid, f"tasks::{name}", "--stuck=200ms")
    target.step(line)
    session.stderr.wait_for(f"stuck: tasks::{name}")
    (call,) = session.stop()["open_calls"]
    lines = (SOURCES / "tasks.rs").read_text().splitlines()
    assert (call["state"], call["stuck"]) == ("suspended", True)
    assert f"the await of {name}()" in lines[call["stack"][0]["line"] - 1]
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
