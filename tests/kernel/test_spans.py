"""Spans: their steps, the ways in which they pair and end, and their rows in the call log."""

import csv

import pytest

from harness.machine import IN_GUEST
from harness.snapshot import outcomes

REQUEST = "--span=request=accept_request..usdt:server:parsed..send_reply%return"
POINTS = ("accept_request", "usdt:server:parsed", "send_reply", "give_up")
FIELDS = [f"--fields={point}=id:i64,name:str" for point in POINTS]
CANCEL = "--span-cancel=request=give_up"


def ended(session, **expected):
    def as_expected(snapshot):
        return outcomes(snapshot.span("request")) == expected

    return session.snapshot_when(as_expected, f"the spans to be {expected}").span("request")


@pytest.mark.short
def test_steps_add_up(launch, attach):
    target = launch("requests.c")
    session = attach(target.pid, REQUEST, "--fields=request=id:i64,name:str", "--by=request=id")
    outside_ns = target.step("open 1 parsed 1 reply 1 open 2 parsed 2 reply 2 " * 5)["outside_ns"]
    snapshot = session.stop()
    span = snapshot.span("request")
    first, second = span["steps"]

    assert snapshot["functions"] == snapshot["events"] == []
    assert outcomes(span) == {"completed": 10}
    assert first["name"] == "accept_request..server:parsed"
    assert first["total_ns"] + second["total_ns"] == span["total_ns"]
    assert first["since_start_mean_ns"] == first["mean_ns"]
    assert second["since_start_mean_ns"] == span["mean_ns"]
    assert {row["value"]: row["completed"] for row in span["by"]} == {"1": 5, "2": 5}
    slowest = span["slowest"][0]
    assert slowest["fields"]["name"] == f"request-{slowest['fields']['id']}"
    assert "main" in [frame["function"] for frame in slowest["stack"]]
    if not IN_GUEST:
        assert first["min_ns"] >= 2e6 and second["min_ns"] >= 4e6
        assert span["total_ns"] <= outside_ns


@pytest.mark.parametrize(
    "words, expected",
    [
        ("parsed 1 reply 1 cancel 1", {}),
        ("open 1 reply 1 reply 1", {"completed": 1}),
        ("open 1 open 2 parsed 2 reply 2", {"completed": 1, "abandoned": 1}),
        ("open 1 parsed 1 cancel 1 reply 1", {"abandoned": 1}),
        ("thread open 1 parsed 1", {"abandoned": 1}),
        ("open 1 thread parsed 1 reply 1", {"in_flight": 1}),
    ],
    ids=["no start", "skipped point", "restart", "cancel", "lost thread", "other thread"],
)
def test_ways_to_end(launch, attach, words, expected):
    target = launch("requests.c")
    session = attach(target.pid, REQUEST, CANCEL)
    target.step(words)
    ended(session, **expected)


@pytest.mark.parametrize("key", ["id", "name"])
def test_a_key_pairs_across_threads_and_processes(launch, attach, key):
    target = launch("requests.c")
    session = attach(target.pid, REQUEST, CANCEL, *FIELDS, f"--span-key=request={key}")
    target.step("thread open 1 open 2 open 3 open 4")
    target.step("parsed 2 parsed 1 thread reply 1 helper reply 2 cancel 3 reply 9")
    span = ended(session, completed=2, abandoned=1, in_flight=1)
    assert [step["completed"] for step in span["steps"]] == [2, 2]
    assert {call["fields"]["id"] for call in span["slowest"]} == {1, 2}
    assert [call["fields"]["id"] for call in session.stop()["open_calls"]] == [4]


def test_spans_nest_by_thread_and_key(launch, attach):
    target = launch("requests.c")
    session = attach(target.pid, REQUEST, *FIELDS, "--span-key=request=thread+name")
    target.step("open 1 open 2 reply 2 thread open 1 reply 1 open 3")
    target.step("reply 1")
    assert ended(session, completed=3, abandoned=1)["slowest"][0]["fields"]["id"] == 1


def test_one_probe_at_several_points(launch, attach):
    target = launch("requests.c")
    laps = "--span=lap=send_reply..send_reply"
    session = attach(target.pid, "--span=request=accept_request..send_reply..send_reply", laps)
    target.step("open 1 reply 1 reply 1 reply 1")
    snapshot = session.stop()
    assert [step["completed"] for step in snapshot.span("request")["steps"]] == [1, 1]
    assert outcomes(snapshot.span("lap")) == {"completed": 2, "in_flight": 1}


def test_each_goroutine_has_its_own_span(launch, attach):
    target = launch("arguments.go")
    session = attach(target.pid, "--span=request=main.begin..main.end")
    target.step("spans")
    assert ended(session, completed=200)["min_ns"] >= 5e6
    target.step("lose")
    ended(session, completed=200, abandoned=1, in_flight=1)
    session.snapshot_when(lambda seen: "runtime.block" in str(seen["open_calls"]), "its stack")


def test_the_watchdog_reports_an_open_span_and_no_other(launch, attach):
    target = launch("requests.c")
    hook = "--on-stuck=echo stuck in $PERFDASH_FUNCTION >> alarms"
    session = attach(target.pid, REQUEST, CANCEL, "--fields=request=id:i64", "--stuck=500ms", hook)
    target.step("open 1 cancel 1 thread open 2")
    target.step("open 3")
    assert "request" in session.stderr.wait_for("stuck:")
    (call,) = session.stop()["open_calls"]
    assert (call["function"], call["fields"], call["stuck"]) == ("request", {"id": 3}, True)
    assert "main" in [frame["function"] for frame in call["stack"]]
    assert session.stderr.drain().count("stuck: request") == 1


@pytest.mark.parametrize("above", [[], ["--log-above=3ms"]], ids=["all", "slow"])
def test_calls_steps_and_events_in_the_log(launch, attach, tmp_path, above):
    target = launch("requests.c")
    session = attach(target.pid, *POINTS, REQUEST, *FIELDS, "--log=calls.csv", *above)
    target.step("open 7 parsed 7 reply 7")
    span = session.stop().span("request")
    with open(tmp_path / "calls.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    steps = [row for row in rows if row["kind"] == "step"]

    assert len({row["id"] for row in steps}) == 1
    assert len({row["id"] for row in rows}) == len(rows) - len(steps) + 1
    assert int(steps[-1]["total_ns"]) == span["total_ns"]
    assert {(row["caller"], row["fields"]) for row in rows} == {("reach", 'id=7 name="request-7"')}
    if above:
        assert all(int(row["total_ns"]) >= 3e6 for row in rows)
    else:
        assert sorted(row["kind"] for row in rows) == ["call", "call", "event", "step", "step"]
        assert sum(int(row["step_ns"]) for row in steps) == span["total_ns"]
