"""Counts are exact, and times lie between what the target measured inside and outside."""

import math

import pytest

from harness.snapshot import outcomes
from harness.truth import assert_time, builds, settled

DEPTH_LIMIT = 1000
JUMPS = "jumps.c jumps.S"


def percentile(values, share):
    return sorted(values)[math.ceil(len(values) * share) - 1]


def test_known_latencies(launch, attach):
    target = launch("latencies.c")
    session = attach(target.pid, "request")
    truth = target.step()
    row = session.stop().function("request")
    inside = [truth[f"{call}.inside_ns"] for call in range(500)]
    outside = [truth[f"{call}.outside_ns"] for call in range(500)]

    assert outcomes(row) == {"completed": 500}
    for key, share in (("p50_ns", 0.5), ("p90_ns", 0.9), ("p99_ns", 0.99)):
        assert percentile(inside, share) * 0.98 <= row[key] <= percentile(outside, share) * 1.02
    for key, figure in (("min_ns", min), ("max_ns", max), ("total_ns", sum)):
        assert figure(inside) <= row[key] <= figure(outside)

    assert len(row["slowest"]) == 10
    for call, low, high in zip(row["slowest"], sorted(inside)[::-1], sorted(outside)[::-1]):
        assert low <= call["duration_ns"] <= high
        assert (call["pid"], call["tid"], call["thread"]) == (target.pid, target.pid, "requests")


@pytest.mark.guest
@builds("gcc -O2", "gcc -O0", "clang -O2 -fcf-protection")
def test_recursion_times_every_level(launch, attach, built):
    target = launch("recursion.c", **built)
    session = attach(target.pid, "descend")
    truth = target.step("timed")
    row = session.stop().function("descend")
    assert outcomes(row) == {"completed": 10}
    assert_time(row["total_ns"], truth, "total")
    assert_time(row["max_ns"], truth, "outermost")
    assert_time(row["self_ns"], truth, "outermost")


@pytest.mark.guest
def test_mutual_recursion_and_nested_functions(launch, attach):
    target = launch("recursion.c")
    session = attach(target.pid, "ping", "pong", "outer", "inner")
    target.step("mutual 11")
    truth = target.step("nested")
    snapshot = session.stop()
    ping, pong, outer, inner = map(snapshot.function, ("ping", "pong", "outer", "inner"))

    assert (outcomes(ping), outcomes(pong)) == ({"completed": 6}, {"completed": 5})
    assert ping["self_ns"] + pong["self_ns"] == ping["max_ns"]
    assert (outcomes(outer), outcomes(inner)) == ({"completed": 1}, {"completed": 2})
    assert_time(outer["total_ns"], truth, "outer")
    assert_time(inner["total_ns"], truth, "inner")
    assert outer["self_ns"] == outer["total_ns"] - inner["total_ns"]


@pytest.mark.short
@pytest.mark.unguarded
def test_deep_recursion_is_timed_up_to_the_limit(launch, attach):
    target = launch("recursion.c")
    session = attach(target.pid, "descend")
    target.step("deep 200")
    assert outcomes(session.snapshot().function("descend")) == {"completed": 200}
    target.step(f"deep {DEPTH_LIMIT + 50}")
    snapshot = session.stop()
    assert outcomes(snapshot.function("descend")) == {"completed": 200 + DEPTH_LIMIT, "untimed": 50}
    assert snapshot["lost"]["deep_calls"] == 50


@pytest.mark.guest
@builds("gcc -O2", "clang -O0")
def test_longjmp_abandons_a_call(launch, attach, built):
    target = launch("leaving.c", **built)
    session = attach(target.pid, "may_jump", "jumped_over")
    target.step("longjmp")
    snapshot = settled(session, "may_jump", completed=5, abandoned=5)
    assert outcomes(snapshot.function("jumped_over")) == {"completed": 5, "abandoned": 5}
    assert snapshot["open_calls"] == []


@pytest.mark.guest
def test_a_function_that_never_returns(launch, attach):
    target = launch("leaving.c")
    session = attach(target.pid, "never_returns")
    target.step("exit")
    assert outcomes(session.snapshot().function("never_returns")) == {"in_flight": 1}
    target.finish()
    snapshot = session.result()
    assert snapshot["target"]["state"] == "exited"
    assert outcomes(snapshot.function("never_returns")) == {"abandoned": 1}


@pytest.mark.guest
def test_a_call_that_began_before_attach_is_no_sample(launch, attach):
    target = launch("leaving.c")
    target.step("park")
    session = attach(target.pid, "waiting")
    target.step()
    assert outcomes(session.snapshot().function("waiting")) == {}
    truth = target.step("return")
    row = session.stop().function("waiting")
    assert outcomes(row) == {"completed": 1}
    assert_time(row["total_ns"], truth, "waiting")


@pytest.mark.guest
@builds("gcc -O2", "gcc -O2 -fcf-protection")
@pytest.mark.parametrize("call", ["tail_direct", "tail_conditional 1"])
def test_a_tail_jump_is_followed(launch, attach, built, call):
    name = call.split()[0]
    target = launch(JUMPS, **built)
    session = attach(target.pid, name, "second_part")
    truth = target.step(call)
    snapshot = session.stop()
    for function, part in ((name, "whole"), ("second_part", "second")):
        assert outcomes(snapshot.function(function)) == {"completed": 1}
        assert_time(snapshot.function(function)["total_ns"], truth, part)


@pytest.mark.guest
def test_a_tail_jump_to_code_that_is_not_probed(launch, attach):
    target = launch(JUMPS)
    session = attach(target.pid, "tail_conditional")
    target.step("tail_conditional 0")
    truth = target.step("tail_conditional 1")
    row = session.stop().function("tail_conditional")
    assert outcomes(row) == {"completed": 2}
    assert_time(row["total_ns"], truth, "whole")


@pytest.mark.parametrize("name, argument", [("tail_plt", 20000), ("tail_indirect", 0)])
def test_a_tail_jump_out_of_sight_is_timed_whole_or_noted(launch, attach, name, argument):
    target = launch(JUMPS)
    session = attach(target.pid, name)
    truth = target.step(f"{name} {argument}")
    row = session.stop().function(name)
    assert outcomes(row) == {"completed": 1}
    assert truth["first.inside_ns"] <= row["total_ns"] <= truth["whole.outside_ns"]
    timed_whole = row["total_ns"] >= truth["first.inside_ns"] + 20_000_000
    assert timed_whole or any("jump" in note for note in row["notes"])


@pytest.mark.guest
@pytest.mark.parametrize("name, calls", [("jump_table", 4), ("split", 3)])
def test_jump_tables_and_cold_fragments_stay_inside(launch, attach, name, calls):
    target = launch(JUMPS)
    session = attach(target.pid, name)
    for argument in range(calls):
        target.step(f"{name} {argument}")
    row = session.stop().function(name)
    assert outcomes(row) == {"completed": calls}
    assert_time(row["total_ns"], target.truth, "whole")


@pytest.mark.guest
@builds("gcc -O2", "gcc -O2 -fcf-protection")
@pytest.mark.parametrize("options", [[], ["--plain-plan"], ["--count-only"]], ids=str)
def test_laps_back_to_the_entry_are_one_call(launch, attach, built, options):
    names = ["loop_to_entry", "loop_with_frame"]
    target = launch(JUMPS, **built)
    session = attach(target.pid, *names, *options)
    for name in names:
        for laps in (1, 50, 2):
            target.step(f"{name} {laps}")
    snapshot = session.stop()
    for name in names:
        outcome = "untimed" if "--count-only" in options else "completed"
        assert outcomes(snapshot.function(name)) == {outcome: 3}


@pytest.mark.guest
def test_functions_that_tail_call_each_other(launch, attach):
    target = launch(JUMPS)
    session = attach(target.pid, "chain_*")
    target.step("chain_even 9")
    snapshot = session.stop()
    assert outcomes(snapshot.function("chain_even")) == {"completed": 5}
    assert outcomes(snapshot.function("chain_odd")) == {"completed": 4}


def test_a_function_that_is_never_called_says_why_that_may_be(launch, attach):
    target = launch("counter.c")
    session = attach(target.pid, "never_called")
    target.step()
    row = session.stop().function("never_called")
    assert row["calls"] == 0
    assert [row[key] for key in ("min_ns", "max_ns", "mean_ns", "p50_ns")] == [None] * 4
    assert any("inlined" in note for note in row["notes"])


@pytest.mark.parametrize("links", ["", "perf"])
def test_a_call_that_is_open_when_the_guard_pauses_its_probe_is_followed(launch, attach, links):
    target = launch("storm.c")
    session = attach(target.pid, "hot", "--max-overhead", "1", env={"PERFDASH_LINKS": links})
    target.go("storm")
    session.snapshot_when(lambda now: now.function("hot")["state"] != "live", "the guard to act")
    target.step("calm")
    snapshot = session.stop()
    assert outcomes(snapshot.function("hot")).keys() == {"completed"}
    assert snapshot["open_calls"] == []
