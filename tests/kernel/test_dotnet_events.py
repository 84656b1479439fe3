"""The events of real .NET programs, which know their own truth."""

import csv
import os
import re
import signal
import socket
from pathlib import Path

from harness import dotnet
from harness.machine import wait_until
from harness.snapshot import outcomes

ALL = "event:Shop-Events:*"
HIT, MISS, TICK = "Shop-Events:CacheHit", "Shop-Events:CacheMiss", "Shop-Events:Tick"
ORDER = "Shop-Events:Order"
CONTENTION = "Microsoft-Windows-DotNETRuntime:ContentionStart"
MS = 1_000_000


def splits(row, figure="count"):
    return {split["value"]: split[figure] for split in row["by"]}


def counts(snapshot):
    return {event["name"]: event["count"] for event in snapshot["events"]}


def functions(stack):
    return [frame["function"] for frame in stack]


@dotnet.versions
def test_events_have_counts_splits_and_typed_fields(
    version, launch_dotnet, attach, perfdash, tmp_path
):
    target = launch_dotnet("shop.cs", version=version)
    log = tmp_path / "log.csv"
    options = ["--by", f"{ALL}=cache", "--stacks", f"event:{MISS}", "--log", log]
    session = attach(target.pid, "event:Shop-*:*", *options)
    target.step("types")
    target.step("cache 1000")
    snapshot = session.snapshot()
    hit, miss = snapshot.event(HIT), snapshot.event(MISS)
    assert splits(hit) == {"prices": 400, "users": 300}
    assert splits(miss) == {"prices": 100, "users": 200}
    assert (miss["level"], miss["keywords"], miss["event_id"]) == ("warning", ["Cache"], 2)
    assert (hit["measured_field"], hit["distribution"]["max_ns"]) == ("bytes", 996)
    assert hit["recent"][0]["fields"] == {"cache": "prices", "bytes": 996}
    assert hit["recent"][0]["tid"] == target.pid
    session.snapshot_when(
        lambda seen: "Shop.LookUp" in functions(seen.event(MISS)["recent"][0]["stack"])
    )
    assert snapshot.event("Shop-Events:Never")["count"] == 0

    fields = {row["name"]: row["recent"][0]["fields"] for row in snapshot["events"] if row["count"]}
    assert fields["Shop-Events:Types"] == {
        **{"yes": True, "letter": "é", "tiny": 200, "small": -3, "large": -5_000_000_000},
        **{"huge": str(2**64 - 1), "half": 0.5, "real": 2.25, "size": 2, "text": "a\x1b😀"},
        **{"id": "00112233-4455-6677-8899-aabbccddeeff", "when": "2020-01-02T03:04:05.000Z"},
    }
    assert fields["Shop-Events:Types"]["yes"] is True
    assert fields["Shop-Events:Blob"] == {"data": "0102ff"}
    assert fields["Shop-Events:Stored"] == {"item": "hat", "shelf": 3}
    assert fields["Shop-Events:Weighed"] == {"change": -2, "total": 70}
    sold = {"paid": True, "item.name": "hat", "item.price": 3, "letter": "x", "last": 9}
    assert fields["Shop-Dynamic:Sold"] == sold
    assert fields["Shop-Dynamic:Listed"] == {"sizes": "[4, 5]", "last": 9}
    assert fields["Shop-Dynamic:Tagged"] == {"shelf": "top"}

    session.stop()
    report = perfdash("report", session.output).stdout
    assert re.findall(r"cache=prices +\d+ +(\S+)", report) == ["80.0%", "20.0%"]
    logged = [row for row in csv.DictReader(log.open()) if row["name"] == MISS]
    assert (len(logged), logged[0]["fields"]) == (300, 'cache="users"')
    assert target.step()["enabled"] == 0


def test_events_are_chosen_by_condition_level_and_keyword(launch_dotnet, attach, perfdash):
    target = launch_dotnet("shop.cs")
    condition = attach(target.pid, "--where", f'event:{HIT}=cache == "users" && bytes < 50')
    level = attach(target.pid, ALL, "--level", "warning")
    keyword = attach(target.pid, ALL, "--keyword", "cache", "--keyword", "0x4")
    undeclared = attach(target.pid, "event:Shop-Dynamic:Sold")
    target.step("types")
    target.step("cache 100")
    hit = condition.stop().event(HIT)
    assert (hit["count"], hit["filtered"]) == (15, 55)
    assert counts(level.stop()) == {MISS: 30, "Shop-Events:Blob": 1}
    assert counts(keyword.stop()) == {HIT: 70, MISS: 30}
    assert counts(undeclared.stop()) == {"Shop-Dynamic:Sold": 1}

    def refusal(*words):
        result = perfdash("attach", target.pid, "-b", "-d", "1s", *words, status=None)
        assert result.returncode in (1, 2)
        return result.stderr

    assert "has no field 'cash'; it has cache, bytes" in refusal("--by", f"event:{HIT}=cash")
    assert "that source has CacheHit, CacheMiss" in refusal("event:Shop-Events:CacheHat")
    assert "is not enabled" in refusal("event:Microsoft-DotNETCore-SampleProfiler:*")


@dotnet.versions
def test_start_and_stop_pair_by_activity(version, launch_dotnet, attach):
    target = launch_dotnet("shop.cs", version=version)
    options = ["--by", f"{ORDER}=customer", "--stuck", f"event:{ORDER}=500ms"]
    session = attach(target.pid, ALL, *options)
    target.step("orders 40")
    snapshot = session.snapshot()
    start = snapshot.event(f"{ORDER}Start")
    assert (start["task"], start["opcode"], start["event_id"]) == ("Order", "Start", 3)
    by = {split["value"]: split for split in snapshot.span(ORDER)["by"]}
    assert (by["slow"]["completed"], by["quick"]["completed"]) == (20, 20)
    assert by["slow"]["min_ns"] >= 190 * MS
    for call in snapshot.span(ORDER)["slowest"]:
        assert call["fields"]["status"] == 200 + call["fields"]["number"] % 2

    wait_until(lambda: target.step()["tasks_traced"] == 0, "awaits to be left alone again")
    target.step("hold")
    target.step("block")
    snapshot = session.snapshot_when(
        lambda seen: [call["stuck"] for call in seen["open_calls"]] == [True, True]
    )
    waiting, blocked = snapshot["open_calls"]
    assert (waiting["fields"]["customer"], waiting["state"]) == ("patient", "suspended")
    assert blocked["tid"] != target.pid
    session.snapshot_when(
        lambda seen: "Shop.WaitForStock" in functions(seen["open_calls"][1]["stack"])
    )
    target.step("release")
    session.snapshot_when(lambda seen: outcomes(seen.span(ORDER)) == {"completed": 42})


@dotnet.versions
def test_short_spans_that_change_thread_all_complete(version, launch_dotnet, attach):
    target = launch_dotnet("shop.cs", version=version)
    session = attach(target.pid, f"event:{ORDER}", "--max-overhead", "off")
    target.step("orders 1")  # threads that race for the very first id can go without one
    target.step("rush 20000")
    assert outcomes(session.stop().span(ORDER)) == {"completed": 20_001}


def test_a_span_of_chosen_events_is_filtered_by_its_last(launch_dotnet, attach):
    target = launch_dotnet("shop.cs")
    span = f"order=event:{ORDER}Start..event:{ORDER}Stop"
    session = attach(target.pid, "--span", span, "--where", "order=status == 201")
    target.step("orders 10")
    target.step("hold")
    target.finish()
    snapshot = session.result()
    assert outcomes(snapshot.span("order")) == {"completed": 5, "abandoned": 1}
    assert (snapshot.span("order")["filtered"], snapshot["events"]) == (5, [])


def test_a_span_with_one_of_its_name_inside_does_not_stay_open(launch_dotnet, attach):
    target = launch_dotnet("shop.cs")
    session = attach(target.pid, ALL)
    target.step("visit 1")
    assert outcomes(session.snapshot().span(ORDER)) == {"completed": 2}
    target.step("visit 3")
    session.snapshot_when(lambda seen: outcomes(seen.span(ORDER)) == {"completed": 6, "untimed": 3})


def test_spans_that_a_throw_or_the_end_of_a_thread_left_are_abandoned(launch_dotnet, attach):
    target = launch_dotnet("shop.cs")
    span = f"fill=event:{MISS}..event:{HIT}"
    session = attach(target.pid, "--preset", "dotnet", "--span", span)
    target.step("fail")
    target.step("desert")
    names = ("jit", "lock contention", "fill")
    session.snapshot_when(lambda seen: [seen.span(name)["abandoned"] for name in names] == [1] * 3)


@dotnet.versions
def test_run_has_the_first_event_and_the_last(version, batch):
    command = [*dotnet.command("shop.cs", version), "once"]
    twice = ["sh", "-c", '"$@"; "$@"', "sh", *command]
    snapshot = batch("run", ALL, "--", *twice).result()
    assert (counts(snapshot)[HIT], counts(snapshot)[MISS], snapshot["notes"]) == (140, 60, [])


def test_reattach_goes_on_with_the_successor(launch_dotnet, attach, public_path):
    first = launch_dotnet("shop.cs", public_path.name)
    session = attach(first.pid, ALL, "--reattach")
    first.step("cache 100")
    first.finish()
    second = launch_dotnet("shop.cs", public_path.name)
    session.stderr.wait_for("reattached")
    second.step("cache 100")
    assert session.stop().event(HIT)["count"] == 140


def test_it_keeps_up_with_100000_events_a_second(launch_dotnet, attach):
    target = launch_dotnet("shop.cs")
    session = attach(target.pid, f"event:{TICK}")
    target.step("flood 150000 100000")
    snapshot = session.stop()
    assert (snapshot.event(TICK)["count"], snapshot["lost"]["events"]) == (150_000, 0)
    assert snapshot["overhead"]["cost_ns"] > 150_000 * 100


def test_the_guard_samples_the_source_that_floods(launch_dotnet, attach):
    target = launch_dotnet("shop.cs", version=8)
    session = attach(target.pid, f"event:{TICK}", "event:Shop-Dynamic:*", "--max-overhead", "2")
    target.go("flood 2000000000")
    snapshot = session.snapshot_when(lambda seen: seen.event(TICK)["skipped_ns"] > 0)
    assert snapshot.event(TICK)["state"] == "sampled"
    snapshot = session.stop()
    assert snapshot.event(TICK)["rate"] is None
    assert any("sampled" in note for note in snapshot.event(TICK)["notes"])


def relays(session):
    lists = Path(f"/proc/{session.pid}/task").glob("*/children")
    found = [int(pid) for listed in lists for pid in listed.read_text().split()]
    assert found
    return found


@dotnet.versions
def test_a_stopped_perfdash_does_not_keep_the_target_from_exiting(version, launch_dotnet, attach):
    target = launch_dotnet("shop.cs", version=version)
    session = attach(target.pid, f"event:{TICK}", "--max-overhead", "off")
    session.signal(signal.SIGSTOP)
    for pid in relays(session):
        os.kill(pid, signal.SIGSTOP)
    target.step("flood 100000")
    target.finish()
    session.signal(signal.SIGCONT)
    assert session.result().event(TICK)["count"] == 100_000


def test_events_that_the_runtime_drops_are_counted(launch_dotnet, attach):
    """Each is 60 kB, so they are made faster than they can be sent."""
    target = launch_dotnet("shop.cs")
    session = attach(target.pid, f"event:{MISS}", "--max-overhead", "off")
    for pid in relays(session):
        os.kill(pid, signal.SIGSTOP)
    target.step("large 1500")
    snapshot = session.stop()
    dropped = snapshot["lost"]["events"]
    assert snapshot.event(MISS)["count"] + dropped == 1500
    assert any("dropped" in note for note in snapshot.event(MISS)["notes"]) == (dropped > 0)


def test_a_perfdash_that_stays_stopped_is_let_go_and_comes_back(launch_dotnet, attach):
    target = launch_dotnet("shop.cs")
    session = attach(target.pid, f"event:{MISS}", f"event:{HIT}", "--max-overhead", "off")
    session.signal(signal.SIGSTOP)
    wait_until(lambda: target.step("large 200")["enabled"] == 0, "the relay to hang up")
    session.signal(signal.SIGCONT)
    wait_until(lambda: target.step()["enabled"] == 1, "a new session")
    target.step("cache 10")
    hit = session.stop().event(HIT)
    assert (hit["count"], hit["sampled"]) == (7, True)
    assert any("events are missing" in note for note in hit["notes"])


def test_a_killed_perfdash_leaves_no_session_behind(launch_dotnet, attach):
    target = launch_dotnet("shop.cs")
    session = attach(target.pid, ALL)
    assert target.step()["enabled"] == 1
    session.signal(signal.SIGKILL)
    wait_until(lambda: target.step()["enabled"] == 0, "the source to be disabled")


def test_a_container_has_its_own_pids_clock_and_tmpdir(launch_dotnet, attach, public_path):
    inside = f'mount -t tmpfs none {public_path} && exec "$@"'
    prefix = ["unshare", "-pfmnT", "--mount-proc", "--monotonic=5000", "--boottime=5000"]
    target = launch_dotnet(
        "shop.cs", prefix=[*prefix, "sh", "-c", inside, "sh"], env={"TMPDIR": str(public_path)}
    )
    with open(f"/proc/{target.pid}/task/{target.pid}/children") as children:
        pid = int(children.read())
    session = attach(pid, ALL, "libc:fsync", f"event:{CONTENTION}")
    target.step("fail")
    target.step("cache 10")
    target.step("block")
    snapshot = session.snapshot_when(lambda seen: any(c["stack"] for c in seen["open_calls"]))
    assert (snapshot.event(HIT)["count"], snapshot.event(HIT)["recent"][0]["tid"]) == (7, pid)
    assert snapshot["open_calls"][0]["age_ns"] < snapshot["elapsed_ns"]
    assert pid in [sample["fields"]["owner_tid"] for sample in snapshot.event(CONTENTION)["recent"]]


def test_events_need_no_privileges(launch_dotnet, attach, perfdash):
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    target = launch_dotnet("shop.cs", prefix=powerless)
    session = attach(target.pid, ALL, prefix=powerless)
    target.step("cache 100")
    target.step("orders 2")
    folder = f"/proc/{session.pid}/fd"
    assert not [fd for fd in os.scandir(folder) if "bpf" in os.readlink(fd)]
    snapshot = session.stop()
    assert (snapshot.event(HIT)["count"], snapshot.span(ORDER)["completed"]) == (70, 2)


def test_a_process_that_cannot_be_traced_is_explained(launch, launch_dotnet, perfdash, own):
    def refusal(target):
        return perfdash("attach", target.pid, ALL, "-b", status=1).stderr

    assert "does not run .NET" in refusal(launch("counter.c"))
    closed = launch_dotnet("shop.cs", env={"DOTNET_EnableDiagnostics_IPC": "0"})
    assert "turned off by DOTNET_EnableDiagnostics_IPC=0" in refusal(closed)

    target = launch_dotnet("shop.cs")
    target.signal(signal.SIGSTOP)
    assert "let it continue" in refusal(target)
    target.signal(signal.SIGCONT)
    [path] = Path("/tmp").glob(f"dotnet-diagnostic-{target.pid}-*")
    path.unlink()
    assert "has been deleted" in refusal(target)
    stranger = own(socket.socket(socket.AF_UNIX))
    stranger.bind(str(path))
    stranger.listen()
    assert "something else has taken its place" in refusal(target)
    assert own(stranger.accept()[0]).recv(100) == b""
