"""Many threads, goroutines and children: no call is lost, and no table stays full."""

import pytest

from harness.snapshot import outcomes
from harness.truth import assert_followed, settled

# The table is hashed, so a few calls find no room before every slot is taken.
OPEN_CALL_LIMIT = 32768


def calls_lost(snapshot):
    return {
        kind: snapshot["lost"][kind] for kind in ("open_calls", "threads") if snapshot["lost"][kind]
    }


@pytest.mark.short
@pytest.mark.parametrize("links", ["", "perf"])
@pytest.mark.unguarded
def test_64_threads_on_one_function(launch, attach, links):
    """Under full preemption they also interrupt each other inside the kernel program."""
    target = launch("crowd.c")
    session = attach(target.pid, "work", env={"PERFDASH_LINKS": links})
    assert target.step("race 64") == {"calls": 64000}
    snapshot = session.stop()
    assert outcomes(snapshot.function("work")) == {"completed": 64000}
    assert calls_lost(snapshot) == {}


@pytest.mark.unguarded
def test_more_threads_at_once_than_have_a_seat_in_the_kernels_arrays(launch, attach):
    target = launch("crowd.c")
    session = attach(target.pid, "work")
    for rounds in (1, 2):
        calls = target.step("throng 4500")["calls"]
        snapshot = settled(session, "work", completed=calls)
        by_thread = [sum(row["completed"] for row in one["rows"]) for one in snapshot["threads"]]
        assert calls == sum(by_thread) == rounds * 9000
        # The last stands for all those that are no longer listed, and main() made no call.
        assert set(by_thread[:-1]) == {0, 2}
    assert calls_lost(snapshot) == {} and snapshot["lost"]["thread_rows"] == 0


@pytest.mark.short
@pytest.mark.unguarded
def test_threads_started_after_attach_are_probed(launch, attach):
    target = launch("crowd.c")
    session = attach(target.pid, "work", "nest")
    target.step("race 2")
    target.step("abandon 2")
    assert outcomes(settled(session, "nest", abandoned=200).function("work")) == {"completed": 2000}


@pytest.mark.unguarded
def test_calls_of_ended_threads_are_reclaimed(launch, attach):
    target = launch("crowd.c")
    session = attach(target.pid, "nest")
    calls = 0
    while calls < 1.2 * OPEN_CALL_LIMIT:
        calls = target.step("abandon 200")["calls"]
        snapshot = settled(session, "nest", abandoned=calls)
    assert calls_lost(snapshot) == {}
    assert snapshot["open_calls"] == []


@pytest.mark.parametrize("ending", ["goexit", "panic"])
@pytest.mark.unguarded
def test_calls_of_ended_goroutines_are_reclaimed(launch, attach, ending):
    target = launch("goroutines.go")
    session = attach(target.pid, "main.leave")
    calls = 0
    while calls < OPEN_CALL_LIMIT:
        calls = target.step(f"{ending} 1000")["calls"]
        settled(session, "main.leave", abandoned=calls)
    target.step("return 100")
    assert calls_lost(settled(session, "main.leave", abandoned=calls, completed=1000)) == {}


@pytest.mark.guest
def test_calls_of_ended_children_are_abandoned(launch, attach):
    target = launch("family.c")
    session = attach(target.pid, "work", "perish")
    for children in range(1, 4):
        target.step("fork")
        assert_followed(session, "work", lambda: target.step("work"))
        target.step("die")
        settled(session, "perish", abandoned=10 * children)


@pytest.mark.unguarded
def test_a_full_table_is_counted_as_lost_and_recovers(launch, attach):
    target = launch("crowd.c")
    session = attach(target.pid, "nest", "work", "--interval", "200ms")
    calls = target.step("hold 40")["calls"]
    snapshot = session.snapshot()
    timed = snapshot.function("nest")["in_flight"]
    assert OPEN_CALL_LIMIT * 0.98 <= timed <= OPEN_CALL_LIMIT < calls
    assert outcomes(snapshot.function("nest")) == {"in_flight": timed, "untimed": calls - timed}
    assert calls_lost(snapshot) == {"open_calls": calls - timed}
    assert session.stdout.find(lambda line: "lost" in line.lower()) is not None

    target.step()
    target.step("race 4")
    snapshot = session.stop()
    assert outcomes(snapshot.function("nest")) == {"completed": timed, "untimed": calls - timed}
    assert outcomes(snapshot.function("work")) == {"completed": 4000}
