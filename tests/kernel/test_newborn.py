"""Calls that a new process begins before its probes are in place."""

import pytest


def stuck_in(snapshot, function):
    calls = snapshot["open_calls"]
    return {call["pid"] for call in calls if call["function"] == function and call["stuck"]}


@pytest.mark.guest
@pytest.mark.parametrize("how", ["fork", "exec"])
def test_children_that_hang_in_their_first_call_are_all_stuck(launch, attach, how):
    target = launch("newborn.c")
    session = attach(target.pid, "serve", "--stuck", "100ms")
    target.step(f"{how} 30")
    snapshot = session.snapshot_when(lambda now: len(stuck_in(now, "serve")) == 30, "30 alarms")
    assert len(snapshot["open_calls"]) == 30


def test_a_child_is_not_stuck_in_the_call_that_forked_it(launch, attach):
    target = launch("newborn.c")
    session = attach(target.pid, "serve", "spawn", "--stuck", "500ms")
    target.step("linger 5")
    target.step("fork 1")
    snapshot = session.snapshot_when(lambda now: stuck_in(now, "serve"), "an alarm")
    assert [call["function"] for call in snapshot["open_calls"]] == ["serve"]
