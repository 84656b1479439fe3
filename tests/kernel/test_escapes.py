"""A call that is left without a return is abandoned, and calls around it are still timed."""

import importlib.util
import sys
from pathlib import Path

import pytest

from harness.machine import require
from harness.snapshot import outcomes
from harness.targets import SOURCES
from harness.truth import builds, settled

C_LIBRARIES = ["gcc -O2", "gcc -O2 -static", "musl-gcc -O2", "musl-gcc -O2 -static"]


def assert_abandoned(target, attach, name, step="go"):
    session = attach(target.pid, name)
    target.step(step)
    assert settled(session, name, abandoned=5).function(name)["notes"] == []


@builds(*C_LIBRARIES, "gcc -O2 -D_FORTIFY_SOURCE=2")
def test_a_later_return_does_not_end_a_call_that_longjmp_left(launch, attach, built):
    assert_abandoned(launch("left.c", **built), attach, "wrapper")


@builds("gcc -O2", "gcc -O2 -static")
def test_nor_one_that_setcontext_left(launch, attach, built):
    assert_abandoned(launch("left.c", **built), attach, "wrapper", "setcontext")


@pytest.mark.parametrize("flags", ["", "-Ctarget-feature=+crt-static"], ids=["dynamic", "static"])
def test_nor_one_that_a_rust_panic_left(launch, attach, flags):
    assert_abandoned(launch("left.rs", flags=flags), attach, "left::wrapper")


def test_nor_one_that_a_go_panic_left(launch, attach):
    assert_abandoned(launch("left.go"), attach, "main.(*Outer).Handle")


def test_a_go_call_that_recovers_inside_is_timed(launch, attach):
    target = launch("left.go")
    session = attach(target.pid, "main.(*Outer).Handle")
    target.step("inside")
    assert outcomes(session.stop().function("main.(*Outer).Handle")) == {"completed": 5}


def test_a_row_says_when_escapes_cannot_be_seen(launch, attach):
    target = launch("handlers.ml")
    session = attach(target.pid, "camlHandlers*hand_on*")
    target.step()
    (row,) = session.stop()["functions"]
    assert outcomes(row) == {"completed": 10}
    assert "OCaml's exceptions" in row["notes"][0]


@builds(*C_LIBRARIES)
def test_a_hot_call_with_a_longjmp_inside_is_timed(launch, attach, built):
    target = launch("left.c", **built)
    session = attach(target.pid, "outer")
    target.step("hot 20000")
    row = session.stop().function("outer")
    assert row["calls"] > 1000
    assert row["completed"] >= 0.99 * row["calls"]


@pytest.mark.parametrize("loaded", ["before", "after"])
def test_a_row_says_when_coroutines_share_a_stack(launch, attach, loaded):
    require(importlib.util.find_spec("greenlet"), "needs python3-greenlet")
    target = launch(Path(sys.executable), SOURCES / "greenlets.py")
    if loaded == "before":
        target.step()
    session = attach(target.pid, "PyObject_Call")
    assert ("greenlet" in str(session.snapshot()["functions"][0]["notes"])) == (loaded == "before")
    target.step()
    session.snapshot_when(lambda snapshot: "greenlet" in str(snapshot["functions"][0]["notes"]))
