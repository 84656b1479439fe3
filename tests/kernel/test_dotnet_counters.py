"""counter:SOURCE:NAME, on a .NET program that knows what it has counted."""

import os
import time
from pathlib import Path

import pytest

from harness import dotnet


def counters(snapshot):
    return {counter["name"]: counter for counter in snapshot["counters"]}


def has_reported(*names):
    return lambda snapshot: all(
        counters(snapshot).get(name, {}).get("measured_ns") for name in names
    )


@dotnet.versions
def test_every_kind_counts_from_attach_to_the_very_end(version, launch_dotnet, attach):
    target = launch_dotnet("meters.cs", version=version)
    session = attach(target.pid, "counter:Shop.Meter:*", "counter:Shop-Counters:*")
    target.step("sell 20")
    session.snapshot_when(has_reported("Shop.Meter:sold", "Shop-Counters:polled"))
    assert target.step("sell 80") == {"enabled": 1}
    found = counters(session.stop())

    figures = {name: (item["kind"], item["unit"], item["value"]) for name, item in found.items()}
    assert figures == {
        "Shop.Meter:sold": ("counter", "items", 100),
        "Shop.Meter:visits": ("counter", "", 80),  # from its first reading
        "Shop.Meter:carts": ("gauge", "", -100),
        "Shop.Meter:freezer": ("gauge", "Cel", -18.5),
        "Shop.Meter:price": ("histogram", "EUR", 2),
        "Shop-Counters:packed": ("counter", "boxes", 200),
        "Shop-Counters:polled": ("counter", "", 100),
        "Shop-Counters:shelves": ("gauge", "", 42),
        "Shop-Counters:weight": ("histogram", "kg", 1),
    }
    sold, price = found["Shop.Meter:sold"], found["Shop.Meter:price"]
    assert {part["tags"]: part["value"] for part in sold["by"]} == {"kind=pen": 25, "kind=book": 75}
    assert (price["count"], price["p99"]) == (100, pytest.approx(3, rel=0.01))
    weight = found["Shop-Counters:weight"]
    assert (weight["count"], weight["min"], weight["max"]) == (100, 0.5, 1.5)
    assert target.step("look") == {"enabled": 0}


def test_a_glob_finds_a_later_meter_and_two_readers_share_the_meters(launch_dotnet, attach):
    target = launch_dotnet("meters.cs", version=8)
    first = attach(target.pid, "counter:Shop.*:s*")
    second = attach(target.pid, "counter:Shop.Meter:sold", "counter:Shop.Meter:typo")
    assert first.snapshot_when(has_reported("Shop.Meter:sold"))["notes"] == []
    target.step("open")
    target.step("sell 10")
    notes = first.snapshot_when(has_reported("Shop.Annex:staff"))["notes"]
    assert any("a glob found a new source" in note for note in notes)
    values = {name: item["value"] for name, item in counters(first.stop()).items()}
    assert values == {"Shop.Meter:sold": 10, "Shop.Annex:staff": 3}

    target.step("sell 5")
    last = second.stop()
    assert {name: item["value"] for name, item in counters(last).items()} == {"Shop.Meter:sold": 15}
    assert any("counter:Shop.Meter:typo" in note for note in last["notes"])


def test_two_processes_share_their_time_and_keep_their_gauges(launch_dotnet, attach):
    first, second = launch_dotnet("meters.cs"), launch_dotnet("meters.cs")
    session = attach(f"{first.pid},{second.pid}", "counter:Shop.Meter:*")
    session.snapshot_when(has_reported("Shop.Meter:visits"))
    found = counters(session.stop())
    by = {part["tags"]: part["value"] for part in found["Shop.Meter:freezer"]["by"]}
    assert by == {"": -18.5, f"pid={second.pid}": -18.5}
    # One has had no values to report.
    silent, busy = (found[f"Shop.Meter:{name}"]["measured_ns"] for name in ("sold", "freezer"))
    assert silent == pytest.approx(busy, rel=0.3)


def test_list_shows_instruments_and_event_counters(launch_dotnet, perfdash):
    target = launch_dotnet("meters.cs")
    lines = perfdash("list", target.pid, "counter:*").stdout.splitlines()
    assert sum(line.startswith("counter:Shop") for line in lines) == 9
    assert "counter:Shop.Meter:sold  (counter in items: Paid for)" in lines
    assert "counter:Shop-Counters:shelves  (gauge)" in lines
    assert target.step("look") == {"enabled": 0}


def test_counters_are_not_turned_on_while_a_program_starts(launch_dotnet, attach):
    """That can deadlock it."""
    target = launch_dotnet("meters.cs")
    attach(target.pid, "counter:Shop.Meter:*")
    started_ticks = int(Path(f"/proc/{target.pid}/stat").read_text().split(")")[-1].split()[19])
    assert time.clock_gettime(time.CLOCK_BOOTTIME) - started_ticks / os.sysconf("SC_CLK_TCK") >= 2
