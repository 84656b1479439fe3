"""A probed program computes and prints what it would have without perfdash."""

import signal

import pytest

from harness import procfs
from harness.machine import wait_until
from harness.snapshot import outcomes
from harness.truth import assert_time, builds, settled

pytestmark = pytest.mark.guest


@builds("gcc -O2", "gcc -O0 -fcf-protection", "clang -O2")
def test_exceptions_pass_through(launch, attach, built):
    target = launch("unwinding.cpp", **built)
    session = attach(target.pid, "shop::may_throw", "shop::pass_on", "shop::catch_it")
    assert target.step() == {"caught": 5, "destroyed": 10}
    snapshot = settled(session, "shop::may_throw", completed=5, abandoned=5)
    assert outcomes(snapshot.function("shop::pass_on")) == {"completed": 5, "abandoned": 5}
    assert outcomes(snapshot.function("shop::catch_it")) == {"completed": 10}
    assert snapshot["open_calls"] == []


def test_rust_panics_pass_through(launch, attach):
    target = launch("panics.rs")
    unprobed = target.step()
    session = attach(target.pid, "panics::may_panic", "panics::pass_on")
    assert target.step() == unprobed == {"caught": 5, "sum": 65, "destroyed": 10}
    settled(session, "panics::may_panic", completed=5, abandoned=5)
    settled(session, "panics::pass_on", completed=5, abandoned=5)


@pytest.mark.parametrize(
    "ending, links",
    [
        pytest.param(signal.SIGINT, "", id="detached"),
        pytest.param(signal.SIGKILL, "", id="killed", marks=pytest.mark.short),
        pytest.param(signal.SIGINT, "perf", id="detached-perf"),
        pytest.param(signal.SIGKILL, "perf", id="killed-perf"),
    ],
)
def test_a_call_outlives_perfdash_and_throws(launch, attach, ending, links):
    target = launch("unwinding.cpp")
    session = attach(target.pid, "shop::may_throw", "shop::pass_on", env={"PERFDASH_LINKS": links})
    target.step("park")
    settled(session, "shop::may_throw", completed=5, abandoned=4, in_flight=1)
    assert not procfs.code_is_intact(target.pid)

    session.signal(ending)
    session.wait()
    wait_until(lambda: procfs.code_is_intact(target.pid), "the code to be restored")
    assert target.step() == {"caught": 5, "destroyed": 10}
    target.finish()


@builds("gcc -O2 -fexceptions", "g++ -O2")
def test_clean_up_runs_when_a_thread_ends_inside(launch, attach, built):
    target = launch("cancelled.c", **built)
    session = attach(target.pid, "doomed")
    assert target.step("cancel") == {"unlocked": 1}
    settled(session, "doomed", abandoned=1)
    assert target.step("exit") == {"unlocked": 1}
    settled(session, "doomed", abandoned=2)


@builds("gcc -O2", "clang -O0", "gcc -O2 -DOWN_SWITCH")
def test_coroutines_yield_inside_and_change_thread(launch, attach, built):
    target = launch("coroutines.c coroutines_switch.S", **built)
    session = attach(target.pid, "yielding")
    target.step()
    assert outcomes(session.snapshot().function("yielding")) == {"in_flight": 2}
    truth = target.step()
    row = session.stop().function("yielding")
    assert truth["finished"] == 2
    assert outcomes(row) == {"completed": 2}
    assert_time(row["total_ns"], truth, "yielding")


def test_the_context_switch_itself_can_be_probed(launch, attach):
    target = launch("coroutines.c coroutines_switch.S", flags="-O2 -DOWN_SWITCH")
    session = attach(target.pid, "switch_context")
    target.step()
    assert target.step()["finished"] == 2
    assert session.stop().function("switch_context")["calls"] == 8


@pytest.mark.parametrize("flags", ["", "-gcflags='-N -l'"], ids=["optimized", "unoptimized"])
@pytest.mark.unguarded
def test_go_stacks_grow_and_goroutines_move(launch, attach, flags):
    target = launch("goroutines.go", flags=flags)
    session = attach(target.pid, "main.bigFrame", "main.migrate")
    truth = target.step("migrate 200")
    snapshot = session.stop()
    assert (truth["calls"], truth["sum"]) == (1000, 2000)
    assert outcomes(snapshot.function("main.bigFrame")) == {"completed": 1000}
    assert outcomes(snapshot.function("main.migrate")) == {"completed": 200}
    assert_time(snapshot.function("main.migrate")["total_ns"], truth, "migrate")
    target.finish()


def test_the_trampoline_is_refused_for_go(launch, perfdash):
    target = launch("goroutines.go")
    options = ["--returns", "trampoline", "--batch", "--duration", "1s"]
    result = perfdash("attach", target.pid, "main.bigFrame", *options, status=None)
    assert result.returncode in (1, 2) and "Go" in result.stderr
    assert target.step("migrate 10")["sum"] == 100


@builds("gcc -O2", "clang -O0")
def test_code_that_reads_its_return_address(launch, attach, built):
    target = launch("introspection.c", **built)
    unprobed = target.step()
    own = ["count_frames", "return_address", "jump_back"]
    session = attach(target.pid, *own, "libc:dlsym", "libc:_setjmp", "libc:backtrace")
    assert target.step() == unprobed
    snapshot = session.stop()
    for name in own:
        assert outcomes(snapshot.function(name)) == {"completed": 1}
    assert [row["calls"] for row in snapshot["functions"]] == [1] * 6


@pytest.mark.short
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_seccomp_allow_list_entered_around_attach(launch, attach, moment):
    target = launch("sandboxed.c")
    if moment == "before":
        target.step("sandbox")
    session = attach(target.pid, "leaf")
    if moment == "after":
        target.step("sandbox")
    assert target.step() == {"sum": 14950}
    assert outcomes(session.stop().function("leaf")) == {"completed": 100}
    target.finish()


def test_a_glob_leaves_out_what_is_not_a_function(launch, attach):
    target = launch("jumps.c jumps.S")
    steps = ["data", "holds_data", "overlapping 0", "overlapping 1", "split 1"]
    unprobed = [target.step(step)["result"] for step in steps[:-1]]
    session = attach(target.pid, "*")
    assert [target.step(step)["result"] for step in steps][:-1] == unprobed
    snapshot = session.stop()
    symbols = {row["symbol"] for row in snapshot["functions"]}
    assert not symbols & {"_start", "split.cold", "text_object", "text_label"}
    assert outcomes(snapshot.function("split")) == {"completed": 1}


def test_code_that_cannot_be_decoded_is_only_counted(launch, attach):
    target = launch("jumps.c jumps.S")
    session = attach(target.pid, "overlapping")
    assert [target.step(f"overlapping {way}")["result"] for way in (0, 1)] == [0xC3909090, 0]
    row = session.stop().function("overlapping")
    assert outcomes(row) == {"untimed": 2}
    assert row["notes"] and row["mean_ns"] is None


@pytest.mark.parametrize("links", [pytest.param("", marks=pytest.mark.short), "perf"])
def test_other_processes_of_the_same_file_are_untouched(launch, attach, links):
    target, earlier = launch("counter.c"), launch("counter.c")
    session = attach(target.pid, "work", env={"PERFDASH_LINKS": links})
    later = launch("counter.c")
    for bystander in (earlier, later):
        assert procfs.code_is_intact(bystander.pid)
        bystander.step("7")
    target.step()
    assert outcomes(session.stop().function("work")) == {"completed": 100}
