"""The presets dotnet and aspnet, on an ASP.NET server that was under way before perfdash."""

import contextlib
import http.client
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import dotnet
from harness.snapshot import outcomes

RUNTIME = "Microsoft-Windows-DotNETRuntime"
CLIENTS, REQUESTS_EACH, RELAYS_EACH = 4, 150, 20
RELAYS = CLIENTS * RELAYS_EACH


def get(server, *paths):
    address = ("127.0.0.1", server.truth["port"])
    with contextlib.closing(http.client.HTTPConnection(*address, timeout=60)) as connection:
        for path in paths:
            connection.request("GET", path)
            connection.getresponse().read()


def load(server):
    """A relayed request often ends on another thread than it began on, a moment later."""
    paths = [f"/items/{number}" for number in range(REQUESTS_EACH)] + ["/relay"] * RELAYS_EACH
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(lambda _: get(server, *paths), range(CLIENTS)))


def splits(row, figure="completed"):
    return {str(split["value"]): split[figure] for split in row["by"]}


def names(stack):
    return [frame["function"] for frame in stack]


def blocked_requests(snapshot):
    return {
        call["fields"]["path"]: call
        for call in snapshot["open_calls"]
        if call["function"] == "request"
        and call["stuck"]
        and "Shop.Web.WaitForStock" in names(call["stack"])
    }


def check_requests(snapshot):
    requests = snapshot.span("request")
    assert outcomes(requests) == {"completed": CLIENTS * REQUESTS_EACH + 2 * RELAYS + 5}
    assert splits(requests) == {
        "GET /items/{id} 200": CLIENTS * REQUESTS_EACH + RELAYS,
        "GET /relay 200": RELAYS,
        "GET /refuse 500": 2,
        "GET /nowhere 404": 1,
        "GET /block 200": 1,
        "GET /reserve 200": 1,
    }
    assert splits(snapshot.span("outgoing request")) == {"127.0.0.1": RELAYS}

    # Each relay asks for item 1: its price is in the cache, and its picture is not.
    tenth = CLIENTS * REQUESTS_EACH // 10
    hits, misses = (snapshot.event(f"Shop-Cache:{name}") for name in ("Hit", "Miss"))
    assert splits(hits, "count") == {"prices": 9 * tenth + RELAYS, "pictures": 5 * tenth}
    assert splits(misses, "count") == {"prices": tenth, "pictures": 5 * tenth + RELAYS}


def check_runtime(snapshot, before, after):
    # GC.CollectionCount takes in the collections of higher generations.
    collections = splits(snapshot.span("gc"))
    for least in range(3):
        seen = sum(count for generation, count in collections.items() if int(generation) >= least)
        assert seen == after[f"collections{least}"] - before[f"collections{least}"] > 0
    reasons = {call["fields"]["reason"] for call in snapshot.span("gc")["slowest"]}
    assert reasons <= {"Induced", "AllocSmall"} and reasons

    assert snapshot.span("jit")["completed"] > 0
    assert all("." in call["fields"]["method"] for call in snapshot.span("jit")["slowest"])
    waits = snapshot.span("lock contention")["slowest"]
    assert any("Shop.Web.WaitForStock" in names(call["stack"]) for call in waits)
    thrown = snapshot.event(f"{RUNTIME}:ExceptionThrown")
    assert set(splits(thrown, "count")) == {"System.InvalidOperationException"}
    assert any("Shop.Web.Refuse" in names(sample["stack"]) for sample in thrown["recent"])
    loaded = snapshot.event(f"{RUNTIME}:AssemblyLoad")["recent"]
    assert {"assembly": "System.Formats.Tar"} in [sample["fields"] for sample in loaded]
    assert snapshot.event(f"{RUNTIME}:ThreadPoolStarvation")["count"] > 0

    counters = {counter["name"]: counter["value"] for counter in snapshot["counters"]}
    allocated = after["allocated"] - before["allocated"]
    assert counters["System.Runtime:alloc-rate"] == pytest.approx(allocated, rel=0.1)
    assert counters["System.Runtime:gc-heap-size"] > 0


@dotnet.versions
def test_a_web_server_shows_what_it_knows_of_itself(version, launch_dotnet, attach):
    server = launch_dotnet("web_shop.cs", version=version)
    load(server)
    before = server.step("collect")
    session = attach(
        *(server.pid, "--preset", "aspnet", "--preset", "dotnet", "--stuck", "request=300ms"),
        *("event:Shop-Cache:*", "--by", "event:Shop-Cache:*=type"),
    )
    load(server)
    get(server, "/refuse", "/refuse", "/nowhere")
    for step in ("starve", "collect 0", "collect 1", "collect 2"):
        server.step(step)

    # One blocks on the thread that it began on, and the other after an await.
    with ThreadPoolExecutor(2) as clients:
        try:
            for path in ("/block", "/reserve"):
                clients.submit(get, server, path)
            session.snapshot_when(
                lambda snapshot: set(blocked_requests(snapshot)) == {"/block", "/reserve"},
                "two stuck requests with their stacks",
            )
        finally:
            server.step("release")
    after = server.step("load")
    snapshot = session.stop()
    assert not any("another tool" in note for note in snapshot["notes"])
    check_requests(snapshot)
    check_runtime(snapshot, before, after)


def test_a_second_tool_that_takes_the_requests_over_is_reported(launch_dotnet, attach):
    server = launch_dotnet("web_shop.cs")
    first = attach(server.pid, "--preset", "aspnet")
    attach(server.pid, "--preset", "aspnet")
    first.stderr.wait_for("another tool has begun to trace requests")
