"""A goroutine's call is charged for the probes inside it, and not for its thread's other work."""

import pytest


@pytest.mark.unguarded
def test_net_time_leaves_the_probes_of_other_goroutines_alone(launch, attach):
    target = launch("neighbours.go")
    session = attach(target.pid, "main.nap", "main.tick")
    ticks = target.step()["ticks"]
    snapshot = session.stop()
    nap, tick = snapshot.function("main.nap"), snapshot.function("main.tick")
    assert tick["completed"] == ticks == 505
    one_tick_ns = tick["cost_ns"] / ticks
    assert 2 * one_tick_ns < nap["nested_ns"] < 12 * one_tick_ns
