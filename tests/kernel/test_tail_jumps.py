"""Functions that tail jumps join share a frame and their exits, whatever the plan of each is."""

import pytest

from harness.snapshot import outcomes
from harness.truth import assert_time

RETURNS = pytest.mark.parametrize("returns", ["auto", "trampoline"])


@RETURNS
def test_a_trampoline_waits_for_the_functions_that_are_jumped_to(launch, attach, returns):
    target = launch("tails.c")
    names = ["first", "second", "last"]
    session = attach(target.pid, *names, "--returns", returns)
    target.step("go 100")
    snapshot = session.stop()
    assert [outcomes(snapshot.function(name)) for name in names] == [{"completed": 100}] * 3


@RETURNS
def test_a_call_is_stuck_in_what_it_has_jumped_to(launch, attach, returns):
    target = launch("tails.c")
    session = attach(target.pid, "first", "--returns", returns, "--stuck=50ms")
    target.go("hang")
    session.stderr.wait_for("stuck: first")
    assert outcomes(session.stop().function("first")) == {"in_flight": 1}


@pytest.mark.parametrize("name", ["quick", "quick_jump"])
def test_a_result_is_not_read_at_the_early_exit_of_another_row(launch, attach, name):
    target = launch("tails.c")
    options = ["--returns=sites", f"--fields={name}=return:i64", f"--by={name}=return"]
    session = attach(target.pid, "quick", "quick_jump", *options)
    target.step("go 10")
    splits = session.stop().function(name)["by"]
    assert [(split["value"], split["calls"]) for split in splits] == [("7", 10)]


def test_a_jump_that_one_row_does_not_follow_ends_no_call_of_another(launch, attach):
    target = launch("fan_out.c")
    session = attach(target.pid, "fan_out", "branch_*")
    truth = target.step()
    snapshot = session.stop()
    branches = [row for row in snapshot["functions"] if row["name"] != "fan_out"]
    assert [outcomes(row) for row in branches] == [{"completed": 1}] * 24
    assert_time(sum(row["total_ns"] for row in branches), truth, "branches")
    assert "more functions than are followed" in snapshot.function("fan_out")["notes"][0]
