"""Every way of placing probes gives the calls that compiled functions counted themselves."""

import pytest

from harness.snapshot import outcomes
from harness.truth import builds

ROUNDS = "rounds 120"


def probe_shapes(launch, attach, *options, built=None, **settings):
    """Returns each shape's outcomes, and the calls that it really had."""
    unprobed, target = (launch("everyday.c", **(built or {})) for _ in range(2))
    session = attach(target.pid, "shape_*", *options, **settings)
    truth = target.step(ROUNDS)
    assert truth == unprobed.step(ROUNDS)
    del truth["result"]
    rows = session.stop()["functions"]
    target.finish()
    return {row["name"]: outcomes(row) for row in rows}, truth


def all_ended_as(outcome, truth):
    return {name: {outcome: calls} for name, calls in truth.items()}


@builds(
    "gcc -O0",
    "gcc -O2",
    "gcc -O2 -fcf-protection -fstack-protector-strong",
    "gcc -O3 -fno-plt -fno-omit-frame-pointer -fstack-clash-protection",
    "gcc -Os -fno-pie -no-pie",
    "clang -O0 -fcf-protection",
    "clang -O2",
    "clang -O2 -fcf-protection -fstack-protector-strong",
    "clang -Os -fno-pie -no-pie",
)
@pytest.mark.parametrize("options", [[], ["--plain-plan"]], ids=["tuned", "plain"])
@pytest.mark.unguarded
def test_every_call_is_timed(launch, attach, built, options):
    seen, truth = probe_shapes(launch, attach, *options, built=built)
    assert seen == all_ended_as("completed", truth)


@pytest.mark.parametrize("returns", [pytest.param("auto", marks=pytest.mark.short), "sites"])
@pytest.mark.unguarded
def test_returns_option(launch, attach, returns):
    seen, truth = probe_shapes(launch, attach, "--returns", returns)
    assert seen == all_ended_as("completed", truth)


def test_the_trampoline_times_calls_and_says_that_it_is_a_risk(launch, attach):
    target = launch("recursion.c")
    session = attach(target.pid, "descend", "--returns", "trampoline")
    target.step("deep 20")
    row = session.stop().function("descend")
    assert outcomes(row) == {"completed": 20}
    assert "risk" in session.stderr.drain()


def test_calls_deeper_than_the_trampoline_goes_do_not_stay_open(launch, attach):
    target = launch("recursion.c")
    session = attach(target.pid, "descend", "--returns", "trampoline")
    target.step("deep 200")
    row = session.stop().function("descend")
    assert (row["calls"], row["in_flight"]) == (200, 0)
    assert row["completed"] >= 64


@pytest.mark.unguarded
def test_count_only(launch, attach):
    seen, truth = probe_shapes(launch, attach, "--count-only")
    assert seen == all_ended_as("untimed", truth)


@pytest.mark.unguarded
def test_perf_event_fallback(launch, attach):
    seen, truth = probe_shapes(launch, attach, env={"PERFDASH_LINKS": "perf"})
    assert seen == all_ended_as("completed", truth)


@pytest.mark.unguarded
def test_counts_stay_exact_while_the_plan_of_a_hot_function_changes(launch, attach):
    target = launch("everyday.c")
    session = attach(target.pid, "shape_leaf", "shape_wrapper", "shape_tail", "--interval", "100ms")
    for _ in range(3):
        truth = target.step("rounds 3000")
        rows = session.snapshot()["functions"]
        assert {row["name"]: row["calls"] for row in rows}.items() <= truth.items()
    for row in session.stop()["functions"]:
        assert (row["in_flight"], row["abandoned"]) == (0, 0)
        assert row["untimed"] <= row["calls"] / 1000


def test_calls_return_through_ocaml_handlers(launch, attach):
    target = launch("handlers.ml")
    unprobed = target.step()
    session = attach(target.pid, "camlHandlers*guard*", "camlHandlers*risky*")
    assert target.step() == unprobed
    target.finish()
    rows = session.result()["functions"]
    assert [outcomes(row) for row in rows if "guard" in row["name"]] == [{"completed": 10}] * 3
    assert [outcomes(row) for row in rows if "risky" in row["name"]] == [
        {"completed": 15, "abandoned": 15}
    ]
