"""Telling a call that is under way from one that was left, where the two look most alike."""

from pathlib import Path

import pytest

from harness.machine import wait_until
from harness.snapshot import outcomes
from harness.truth import builds, from_callers, heat, settled

ESCAPES = builds("gcc -O2", "gcc -DLONGJMP -D_FORTIFY_SOURCE=2")


@ESCAPES
@pytest.mark.unguarded
def test_the_next_return_to_a_dispatcher_does_not_end_a_call_that_escaped(launch, attach, built):
    target = launch("dispatch.cpp", **built)
    session = attach(target.pid, "handler")
    calls = heat(target, session, "hot 30000", "handler")
    target.step("inside 3")
    assert from_callers(session, "handler")
    target.step("escape 20")
    settled(session, "handler", completed=calls + 3, abandoned=20)


@ESCAPES
def test_a_call_that_escaped_is_not_stuck_in_what_it_would_have_jumped_to(launch, attach, built):
    target = launch("dispatch.cpp", **built)
    session = attach(target.pid, "napper", "--stuck=200ms")
    target.step("idle 400")
    assert outcomes(session.stop().function("napper")) == {"abandoned": 1}
    assert "stuck" not in session.stderr.drain()


@pytest.mark.unguarded
def test_the_probe_in_a_caller_ends_no_call_of_a_row_that_has_its_own_exits(launch, attach):
    target = launch("dispatch.cpp")
    session = attach(target.pid, "handler", "seldom")
    heat(target, session, "hot 30000", "handler")
    target.step("seldom 20")
    settled(session, "seldom", abandoned=20)


@pytest.mark.unguarded
def test_one_handler_of_many_is_not_taken_for_a_jump_from_another(launch, attach):
    target = launch("dispatch.cpp")
    session = attach(target.pid, "plain<*", "jumping<*")
    target.step("table 3000")
    target.finish()
    rows = session.result()["functions"]
    assert len(rows) == 200
    assert sum(row["completed"] for row in rows) == 3000
    assert sum(row["abandoned"] for row in rows) == 3000


@pytest.mark.unguarded
def test_a_slow_call_from_a_new_caller_is_timed(launch, attach):
    target = launch("dispatch.cpp", flags="-DLONGJMP")
    session = attach(target.pid, "handler")
    calls = heat(target, session, "hot 30000", "handler")
    target.step("slow 1000")
    row = session.stop().function("handler")
    assert outcomes(row) == {"completed": calls + 1} and row["max_ns"] >= 1_000_000_000


def test_a_goroutine_that_runs_on_after_a_system_call_has_not_left(launch, attach):
    target = launch("goroutines.go")
    session = attach(target.pid, "main.compute", "-i", "100ms")
    calls = target.step("compute 1")["calls"]
    assert outcomes(session.stop().function("main.compute")) == {"completed": calls}


def test_calls_from_before_attach_are_found_without_their_own_frames(launch, attach):
    target = launch("waiting.c")
    tasks = Path(f"/proc/{target.pid}/task")
    wait_until(
        lambda: all(") S " in stat.read_text() for stat in tasks.glob("*/stat")), "threads to wait"
    )
    names = ["by_import", "by_jump", "in_cold_part", "wait_for_ever"]
    calls = attach(target.pid, *names).stop()["open_calls"]
    assert sorted(call["function"] for call in calls) == names
    assert all(call["before_attach"] for call in calls)


def test_a_goroutine_that_was_waiting_before_attach_is_found(launch, attach):
    target = launch("goroutines.go")
    session = attach(target.pid, "main.wait", "--stuck=50ms")
    session.stderr.wait_for("stuck: main.wait for at least")
    (call,) = session.stop()["open_calls"]
    assert call["before_attach"] and "main.wait" in [frame["function"] for frame in call["stack"]]


@pytest.mark.unguarded
def test_a_jump_through_a_pointer_still_ends_a_call_that_is_timed_from_callers(launch, attach):
    target = launch("dispatch.cpp")
    session = attach(target.pid, "relay", "handler")
    calls = heat(target, session, "relay 30000", "relay") + target.step("relay 1000")["calls"]
    assert outcomes(session.stop().function("relay")) == {"completed": calls}


def test_a_coroutine_outlives_its_thread_and_is_found_stuck_on_another(launch, attach):
    target = launch("handover.c")
    session = attach(target.pid, "travel", "--stuck=50ms")
    target.step()
    session.snapshot_when(lambda now: now["open_calls"][0]["age_ns"] > 200_000_000, "it to age")
    assert "stuck" not in session.stderr.text
    target.step()
    target.step("hang")
    session.stderr.wait_for("stuck: travel")
    assert outcomes(session.stop().function("travel")) == {"completed": 1, "in_flight": 1}
