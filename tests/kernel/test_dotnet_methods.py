"""The methods of real .NET programs, timed by the agent."""

import collections
import csv
import re

import pytest

from harness import dotnet
from harness.machine import wait_until
from harness.snapshot import outcomes

MS = 1_000_000
PLACE, SHIP = "Shop.Orders.Place", "Shop.Orders.Ship"


def functions(stack):
    return [frame["function"] for frame in stack]


def splits(row):
    return {split["value"]: split["calls"] for split in row["by"]}


def exceptions(row):
    return {each["type"]: each["count"] for each in row["exceptions"]}


def wait_for_full_speed(target):
    """Until Tiny is inlined into its loop, where it takes under a nanosecond."""
    wait_until(lambda: target.step("measure 2000")["ps"] < 1500, "full speed", pause_s=0.02)


def rows(snapshot):
    return {row["symbol"]: row for row in snapshot["functions"]}


@dotnet.versions
def test_every_kind_of_method_is_counted_exactly(version, launch_dotnet, attach):
    target = launch_dotnet("orders.cs", version=version)
    truth = target.step("kinds 100")
    line = target.step("fail 1")
    probes = ["Shop.Kinds.*", "Box.Box", "Box.Item", "System.Uri.EscapeDataString(string)"]
    session = attach(target.pid, "--agent", *probes, "Shop.Orders.Fail")
    assert target.step("kinds 100") == truth
    assert target.step("fail 1") == line
    target.step("fail 30")
    snapshot = session.stop()
    assert {symbol: row["calls"] for symbol, row in rows(snapshot).items()} == {
        **{"Shop.Kinds.Add(int, int)": 100, "Shop.Kinds.Add(string, string)": 100},
        **{"Shop.Kinds.Same(T)": 200, "Shop.Kinds.Fibonacci(int)": 1500},
        **{"Shop.Kinds.Slot()": 100, "Shop.Kinds.Pair(int)": 100, "Shop.Kinds.Branchy(int)": 100},
        **{"Shop.Kinds.Nested(int)": 100, "Shop.Kinds.Nested.Twice(int)": 100},
        **{"Shop.Kinds.Nested.lambda(int)": 100, "Shop.Kinds.Steps()": 300},
        **{"Shop.Kinds.All(int)": 1, "Shop.Box..ctor(T)": 100, "Shop.Box.get_Item()": 100},
        **{"System.Uri.EscapeDataString(string)": 100, "Shop.Orders.Fail(int)": 31},
    }
    assert outcomes(snapshot.function("Shop.Kinds.Branchy")) == {"completed": 100}
    assert "iterator" in snapshot.function("Shop.Kinds.Steps")["notes"][0]
    failing = snapshot.function("Shop.Orders.Fail")
    assert outcomes(failing) == {"completed": 10, "abandoned": 21}
    assert exceptions(failing) == {"Shop.OutOfStock": 11, "System.InvalidOperationException": 10}


def test_methods_of_one_name_are_told_apart(launch_dotnet, attach, perfdash, tmp_path):
    twins = ["Parse(string)", "Parse<T>(string)", "Jar.Get()", "Jar<K,V>.Get()"]
    twins += ["Coin.op_Explicit<int>(Coin)", "Coin.op_Explicit<long>(Coin)", "Parse(int)"]
    truth = {f"Shop.Twins.{name}": i + 1 for i, name in enumerate(twins)}
    truth |= {f"Shop.Twins.All.lambda#{i + 1}(int {a})": i + 1 for i, a in enumerate("abcdef")}
    typed = ["Pick(int?)", "Pick(out int)", "Pick(int, in long)", "Same<T>", "Jar<K, V>.Get"]
    for name in [*truth, *typed, r"Shop.Twins.All.lambda\#2(int b)"]:  # as a preset has it
        assert len(perfdash("list", dotnet.build("orders.cs"), name).stdout.splitlines()) == 2, name
    truth |= {"Shop.Twins.All": 1, "Shop.Twins.All.Throw": 7}
    target = launch_dotnet("orders.cs")
    log = tmp_path / "log.csv"
    session = attach(target.pid, "--agent", "Shop.Twins.*", "--log", log)
    target.step("twins")
    snapshot = session.stop()
    assert {row["name"]: row["calls"] for row in snapshot["functions"]} == truth
    metrics = perfdash("report", session.output, "-f", "prometheus").stdout
    counts = re.findall(r'_calls_total{function="(.*?)".* (\d+)', metrics)
    assert {name: int(count) for name, count in counts} == truth
    assert re.search(r'_exceptions_total{.*Parse.int.*,type="System.FormatException"} 7', metrics)
    report = perfdash("report", session.output).stdout
    assert all(f"{name} " in report for name in truth)
    logged = collections.Counter(line["name"] for line in csv.DictReader(log.open()))
    assert logged == {name: count for name, count in truth.items() if count < 7}


def test_a_slow_call_has_its_arguments_stack_and_cause(launch_dotnet, attach, tmp_path):
    target = launch_dotnet("orders.cs")
    log = tmp_path / "log.csv"
    options = ["--fields", f"{PLACE}=*,return", "--by", f"{PLACE}=customer", "--log", log]
    session = attach(target.pid, "--agent", PLACE, "Reserve", *options)
    target.step("place 10")

    def is_named(seen):
        slowest = seen.function(PLACE)["slowest"]
        return slowest and all(functions(slowest[0]["stack"])[:3])

    snapshot = session.snapshot_when(is_named, "names")
    place = snapshot.function(PLACE)
    assert splits(place) == {"Zoë": 5, "slow": 1, None: 4}
    slow = place["slowest"][0]
    assert slow["duration_ns"] == place["max_ns"] >= 300 * MS
    assert slow["fields"] == {
        **{"id": 3, "customer": "slow", "size": "Large", "price": 1.5, "gift": True},
        **{"day": "Friday", "return": False},
    }
    assert slow["tid"] == target.pid
    assert functions(slow["stack"])[:3] == [PLACE, "Shop.Program.Step", "Shop.Program.Main"]
    assert slow["inner"][0]["function"] == "Shop.Orders.Reserve"
    blocked = [part for part in slow["why"] if part["state"] == "blocked"][0]
    assert blocked["ns"] >= 200 * MS and "Shop.Orders.Reserve" in functions(blocked["stack"])
    assert functions(blocked["stack"])[-2:] == ["Shop.Orders.Reserve", PLACE]
    assert place["self_ns"] == place["total_ns"] - snapshot.total("Shop.Orders.Reserve", "total_ns")
    assert [(each["function"], each["calls"]) for each in place["callers"]] == [
        ("Shop.Program.Step", 10)
    ]
    assert [(node["parent"], node["calls"]) for node in snapshot["tree"]] == [(None, 10), (0, 10)]
    (thread,) = [thread for thread in snapshot["threads"] if thread["rows"]]
    assert (thread["tid"], [row["calls"] for row in thread["rows"]]) == (target.pid, [10, 10])
    session.stop()
    assert [line["name"] for line in csv.DictReader(log.open())].count(PLACE) == 10


def test_a_filter_is_judged_in_the_agent(launch_dotnet, attach, perfdash):
    target = launch_dotnet("orders.cs")
    for condition, calls in {
        'customer ^= "Zo" && size == Large': 4,
        "customer == null || price < 0.75": 5,
        'return && !(id > 5) || customer == "slow"': 4,
    }.items():
        session = attach(target.pid, "--agent", "--where", f"{PLACE}={condition}")
        target.step("place 10")
        place = session.stop().function(PLACE)
        assert (place["calls"], place["filtered"]) == (calls, 10 - calls), condition
    for field, reason in {"nope": "it has id, customer", "note": "its type is object"}.items():
        options = ["--agent", "-q", "--fields", f"{PLACE}={field}"]
        assert reason in perfdash("attach", target.pid, *options, status=2).stderr


@pytest.mark.parametrize("version, flags", [(8, ""), (10, ""), (10, "-optimize-")])
def test_an_async_method_is_one_call_across_awaits(version, flags, own, attach):
    target = own(dotnet.Target(dotnet.command("orders.cs", version, flags)))
    target.wait_ready()
    options = ["--fields", f"{SHIP}=*,return", "--by", f"{SHIP}=city", "--stuck", "Wait=100ms"]
    options += ["--fields", "Wait=order"]
    session = attach(target.pid, "--agent", "Shop.Orders.*", "Later", *options)
    target.step("ship")
    target.step("hop 5000")
    target.step("wait 7")
    snapshot = session.snapshot_when(lambda seen: "'stuck': True" in str(seen), "a stuck call")
    ship = snapshot.function(SHIP)
    assert outcomes(ship) == {"completed": 21, "abandoned": 1}
    assert exceptions(ship) == {"System.TimeoutException": 1}
    assert splits(ship) == {"Oslo": 20, "Lima": 1, "Atlantis": 1}
    (slow,) = [call for call in ship["slowest"] if call["fields"]["city"] == "Lima"]
    assert slow["fields"] == {"city": "Lima", "delay": 600, "return": "Lima!"}
    (awaited,) = [part for part in slow["why"] if part.get("reason") == "await"]
    assert awaited["ns"] >= 590 * MS and awaited["object"] == "Shop.Orders.Pack"
    assert outcomes(snapshot.function("Shop.Orders.Pack")) == {"completed": 22}
    assert outcomes(snapshot.function("Shop.Box.Later")) == {"completed": 1}
    assert outcomes(snapshot.function("Shop.Orders.Echo")) == {"completed": 5}
    assert outcomes(snapshot.function("Shop.Orders.Hop")) == {"completed": 40000}
    (call,) = snapshot["open_calls"]
    assert (call["function"], call["state"]) == ("Shop.Orders.Wait", "suspended")
    assert call["fields"] == {"order": 7}
    assert "Forget is not probed: it is async void" in str(snapshot["notes"])
    assert "PoolingAsyncValueTaskMethodBuilder, is not supported" in str(snapshot["notes"])
    target.step("open")
    session.snapshot_when(lambda seen: seen.total("Shop.Orders.Wait", "completed") == 1)


@dotnet.versions
def test_a_hot_inlined_method_is_exact_and_gets_its_speed_back(version, launch_dotnet, attach):
    target = launch_dotnet("orders.cs", version=version)
    wait_for_full_speed(target)
    session = attach(target.pid, "--agent", "Shop.Hot.Tiny")
    target.step("threads 500000")
    snapshot = session.snapshot()
    tiny = snapshot.function("Shop.Hot.Tiny")
    assert (outcomes(tiny), tiny["state"]) == ({"completed": 2_000_000}, "live")
    assert sorted(row["calls"] for each in snapshot["threads"] for row in each["rows"]) == [
        500_000
    ] * 4
    assert target.step("measure 10")["ps"] > 20_000
    session.close()
    wait_for_full_speed(target)


def test_blocked_calls_are_stuck_also_from_before_attach(launch_dotnet, attach):
    target = launch_dotnet("orders.cs")
    target.step("block")
    wait_for_full_speed(target)
    session = attach(target.pid, "--agent", "Shop.Orders.Block", "--stuck", "100ms")
    target.step("block")
    snapshot = session.snapshot_when(lambda seen: str(seen).count("'stuck': True") == 2, "two")
    assert [call.get("before_attach", False) for call in snapshot["open_calls"]] == [True, False]
    for call in snapshot["open_calls"]:
        assert "System.Threading.SemaphoreSlim.Wait" in functions(call["stack"])
        assert call["why"][0]["state"] == "blocked"
    target.step("open 2")
    snapshot = session.snapshot_when(lambda seen: not seen["open_calls"], "their ends")
    assert outcomes(snapshot.function("Shop.Orders.Block")) == {"completed": 1}


def test_a_call_from_before_attach_is_not_taken_for_its_overload(launch_dotnet, attach):
    target = launch_dotnet("orders.cs")
    target.step("knock 1")
    target.step("block")
    wait_for_full_speed(target)
    for knock, found in {"Knock(string)": ["Block"], "Knock": ["Block", "Knock(int)"]}.items():
        session = attach(target.pid, "--agent", "Shop.Orders.Block", f"Shop.Door.{knock}")
        snapshot = session.snapshot_when(lambda seen: len(seen["open_calls"]) >= len(found))
        assert sorted(call["function"].split(".")[-1] for call in snapshot["open_calls"]) == found
        session.stop()


@dotnet.versions
def test_what_began_before_attach_and_cannot_be_seen_is_noted(version, launch_dotnet, attach):
    target = launch_dotnet("orders.cs", version=version)
    target.step("spin")
    target.step("wait 1")
    probes = ["Shop.Hot.Tiny", "Shop.Kinds.Add(int, int)", "Shop.Orders.Wait", "Shop.Orders.Place"]
    indirect = ["Shop.Unit.One", "Shop.Unit.Equals"]
    session = attach(target.pid, "--agent", *probes, *indirect, "--stuck", "1h")
    session.stderr.wait_for("--stuck cannot see async calls that were already awaiting")
    for step in ("threads 1", "kinds 1", "wait 2", "place 1"):
        target.step(step)
    snapshot = session.snapshot_when(lambda seen: "too low" in str(seen), "a note")
    tiny, add, wait, place = map(snapshot.function, probes)
    assert tiny["calls"] == 4 and "Shop.Hot.Spin was already running" in tiny["notes"][0]
    assert all("Shop.Hot.Spin" in str(snapshot.function(name)["notes"]) for name in indirect)
    assert add["notes"] == place["notes"] == []
    assert wait["hides_earlier_calls"] and "already awaiting" in wait["notes"][0]
    assert len(snapshot["open_calls"]) == 1


def test_only_what_emitted_code_can_reach_is_noted(launch_dotnet, attach):
    target = launch_dotnet("orders.cs")
    target.step("emit")
    session = attach(target.pid, "--agent", "Shop.Emitted.*")
    target.step("emit")
    noted = {row["name"] for row in session.stop()["functions"] if row["notes"]}
    assert noted == {"Shop.Emitted.Found", "Shop.Emitted.Inner"}


def test_a_mistyped_method_of_a_loaded_assembly_is_not_waited_for(launch_dotnet, perfdash):
    pid = launch_dotnet("orders.cs").pid
    result = perfdash("attach", pid, "--agent", "orders:Shop.Orders.Plaze", "-qd1s", status=1)
    assert "Did you mean Shop.Orders.Place" in result.stderr


def test_an_assembly_that_is_loaded_later_is_probed(launch_dotnet, attach):
    target = launch_dotnet("orders.cs")
    session = attach(target.pid, "--agent", "sums:Plugin.Sums.Add")
    plugin = dotnet.build("sums.cs")
    target.step(f"load {plugin}")
    target.step(f"load {plugin} collectible")
    snapshot = session.snapshot()
    row = snapshot.function("Plugin.Sums.Add")
    assert row["calls"] == 5 or "first calls may have been missed" in row["notes"][0]
    assert "its assembly is collectible" in str(snapshot["notes"])


def test_run_needs_no_flag_and_sees_the_first_call(batch):
    command = dotnet.command("orders.cs")
    snapshot = batch("run", PLACE, SHIP, "Shop.Program.Main", "--", *command, "place").result()
    assert "hides_earlier_calls" not in snapshot.function(SHIP)
    if "first calls may have been missed" not in str(snapshot.function(PLACE)["notes"]):
        assert outcomes(snapshot.function(PLACE)) == {"completed": 10}
        assert outcomes(snapshot.function("Shop.Program.Main")) == {"completed": 1}


def test_methods_are_points_of_spans(launch_dotnet, attach, perfdash, tmp_path):
    target = launch_dotnet("orders.cs")
    log = tmp_path / "log.csv"
    options = ["--span", f"order={PLACE}..Reserve%return..{PLACE}%return", "--by", "order=customer"]
    options += ["--span", f"trip={SHIP}..{SHIP}%return", "--span-key", "trip=city"]
    options += ["--where", 'trip=city != "Oslo"', "--log", log]
    session = attach(target.pid, "--agent", *options)
    target.step("place 10")
    target.step("ship")
    snapshot = session.stop()
    order, trip = snapshot.span("order"), snapshot.span("trip")
    assert snapshot["functions"] == []
    assert splits(order) == {"Zoë": 5, "slow": 1, None: 4}
    assert [step["calls"] for step in order["steps"]] == [10, 10]
    assert sum(step["total_ns"] for step in order["steps"]) == order["total_ns"]
    assert order["steps"][0]["max_ns"] >= 300 * MS
    assert order["slowest"][0]["fields"] == {"customer": "slow"}
    assert (outcomes(trip), trip["filtered"]) == ({"completed": 1, "in_flight": 1}, 20)
    assert [call["fields"] for call in snapshot["open_calls"]] == [{"city": "Atlantis"}]
    assert [line["name"] for line in csv.DictReader(log.open())].count("order") == 20
    refusals = {f"libc:read..{PLACE}": "is not", f"{PLACE}..{SHIP}%return": "--span-key"}
    for points, reason in refusals.items():
        options = ["--agent", "-q", "--span", f"wrong={points}"]
        assert reason in perfdash("attach", target.pid, *options, status=2).stderr
