"""The names of managed frames, in the stacks of native calls that a .NET program makes."""

import re

import pytest

from harness import dotnet


def names(stack):
    return [frame["function"] for frame in stack if frame["function"]]


def assert_in_order(stack, *wanted):
    rest = iter(names(stack))
    assert all(name in rest for name in wanted), names(stack)


def slowest(snapshot, caller):
    calls = snapshot.function("usleep")["slowest"]
    return next(call for call in calls if caller in names(call["stack"]))


@dotnet.versions
def test_frames_are_named_in_order_at_every_tier(version, launch_dotnet, attach):
    target = launch_dotnet("managed_frames.cs", version=version)
    target.step("hot 1")
    session = attach(target.pid, "libc:usleep", "libc:qsort")
    for step in ("hot", "sort", "search", "tier", "hot 60000", "collect", "hang"):
        target.step(step)
    session.snapshot_when(lambda snapshot: snapshot["open_calls"])
    snapshot = session.stop()

    hot = [
        call
        for call in snapshot.function("usleep")["slowest"]
        if "Shop.Frames.Hot" in names(call["stack"])
    ]
    addresses = set()
    for call in hot:
        assert_in_order(call["stack"], "Shop.Frames.Nap", "Shop.Frames.Hot", "Shop.Frames.Main")
        frame = next(frame for frame in call["stack"] if frame["function"] == "Shop.Frames.Hot")
        assert frame["module"] == "managed_frames.dll"
        addresses.add(frame["address"])
    assert len(addresses) == 2, "it ran once before it was compiled again, and once after"

    stack = slowest(snapshot, "Shop.Frames.Compare")["stack"]
    assert_in_order(stack, "Shop.Frames.Compare", "qsort_r", "Shop.Frames.Sort", "Shop.Frames.Main")
    assert_in_order(
        slowest(snapshot, "Shop.Frames.Search")["stack"],
        "Shop.Frames.Search.lambda",
        "System.Collections.Generic.List.FindLastIndex",
        "Shop.Frames.Search",
    )
    part = snapshot.function("qsort")["slowest"][0]["why"][0]
    assert_in_order(part["stack"], "usleep", "Shop.Frames.Nap", "Shop.Frames.Compare")
    assert_in_order(snapshot["open_calls"][0]["stack"], "usleep", "Shop.Frames.Hot")

    call = slowest(snapshot, "Shop.Frames.Collect.lambda")
    paused = pytest.approx(target.truth["paused_ns"], rel=0.2, abs=5e6)
    assert call["garbage_collection_ns"] == paused
    assert sum(part.get("garbage_collection_ns", 0) for part in call["why"]) == paused
    assert "garbage_collection_ns" not in slowest(snapshot, "Shop.Frames.Compare")


def test_a_method_that_was_being_compiled_at_attach_is_named(launch_dotnet, attach):
    def wait_for_name(name):
        session.snapshot_when(
            lambda seen: any(name in names(c["stack"]) for c in seen.function("usleep")["slowest"]),
            name,
        )

    target = launch_dotnet("managed_frames.cs")
    target.step("compile")
    session = attach(target.pid, "libc:usleep")
    target.step("hot")
    wait_for_name("Shop.Frames.Main")
    target.step("compiled")
    wait_for_name("Shop.Frames.Late")


def test_the_picker_ranks_methods_and_offers_the_preset(launch_dotnet, terminal, executable):
    target = launch_dotnet("managed_frames.cs")
    target.step("churn")
    screen = terminal([executable, "attach", target.pid], columns=110, rows=30)
    screen.wait_for(re.compile(r"▸Shop\.Frames\.Churn +managed_frames +\d"))
    screen.type("dotnet")
    screen.wait_for("▸dotnet: Collections")
    screen.press("Enter")
    screen.wait_for("lock contention")
    screen.press("8")
    screen.wait_for(re.compile(r"gc-heap-size +[\d.]+ +MB"))
