"""Static events: counts, operands, splits, distributions, the tail, and filters."""

import re
import signal

import pytest

from harness.machine import wait_until
from harness.truth import builds

SALE = ["--fields", "usdt:shop:sale=price:i64,item:str"]


def split(event):
    return {row["value"]: row["count"] for row in event["by"]}


@pytest.mark.guest
@pytest.mark.unguarded
def test_counts_stay_exact_under_a_flood(launch, attach):
    target = launch("events.c")
    hit = ["--fields=usdt:shop:hit=shard:i64", "--by=usdt:shop:hit=shard"]
    session = attach(target.pid, *hit, "usdt:shop:miss")
    target.step("flood 40000")
    snapshot = session.stop()

    assert snapshot.event("shop:miss")["count"] == 40_000
    assert snapshot.event("shop:hit")["count"] == 120_000
    assert split(snapshot.event("shop:hit")) == {"1": 40_000, "2": 40_000, "3": 40_000}
    assert 0 < len(snapshot.event("shop:hit")["recent"]) <= 32
    assert not any(snapshot["lost"].values())
    assert re.search(r"shop:miss +40000 +\S+ +25.0%", session.stdout.drain())


@builds("gcc -O2", "clang -O0 -no-pie")
def test_one_event_at_dozens_of_sites(launch, attach, built):
    target = launch("events.c", **built)
    session = attach(target.pid, "--fields=usdt:*:spread=site:i32", "--by=usdt:*:spread=site")
    target.step("spread 100")
    event = session.stop().event("shop:spread")
    assert event["count"] == 4800
    assert split(event) == {str(site): 100 for site in range(48)}


@pytest.mark.guest
def test_a_semaphore_is_raised_and_comes_down_after_a_kill(launch, attach):
    target = launch("events.c")
    assert target.step("guarded")["semaphore"] == 0
    session = attach(target.pid, "usdt:shop:guarded")
    assert target.step("guarded")["semaphore"] > 0
    assert session.snapshot().event("shop:guarded")["count"] == 1
    session.signal(signal.SIGKILL)
    wait_until(lambda: target.step("guarded")["semaphore"] == 0, "the semaphore to be 0")
    target.finish()


@pytest.mark.guest
@builds("gcc -O2", "clang -O0 -no-pie")
def test_operands_are_decoded_or_null(launch, attach, built):
    target = launch("events.c", **built)
    session = attach(
        target.pid,
        "--fields=usdt:shop:forms=" + ",".join(f"{name}:i64" for name in "abcdefgh"),
        "--fields=usdt:shop:odd=vector:i64,constant:i64,symbol:i64,unmapped:i64,tls:i64,absent:i64",
    )
    target.step("forms")
    snapshot = session.stop()

    forms, odd = snapshot.event("shop:forms"), snapshot.event("shop:odd")
    values = list(forms["recent"][0]["fields"].values())
    assert values == [123456789, 0x80, 1, 0xFFFFFFFF, 33, -4040, -2, -128]
    assert forms["notes"] == []
    assert list(odd["recent"][0]["fields"].values()) == [None, -7, None, None, None, None]
    for name in ("vector", "symbol", "tls", "absent"):
        assert any(f"'{name}' is null" in note for note in odd["notes"])


def test_distribution_and_tail(launch, attach):
    target = launch("events.c")
    session = attach(target.pid, *SALE, "--by=usdt:shop:sale=item")
    target.step("serve 200")
    event = session.snapshot().event("shop:sale")

    assert split(event) == {"tea": 100, "coffee": 100}
    prices = event["distribution"]
    assert (prices["calls"], prices["min_ns"], prices["max_ns"]) == (200, 1, 200)
    assert prices["p50_ns"] == pytest.approx(100, rel=0.02)
    assert [sample["fields"]["price"] for sample in event["recent"]] == list(range(200, 168, -1))
    assert not event["recent"][0].get("stack")

    target.step("refund 5")
    assert "not in the distribution" in session.stop().event("shop:sale")["notes"][0]


def test_stacks_on_request_from_the_first_moment(batch, build):
    session = batch("run", *SALE, "--stacks=usdt:shop:sale", "--", build("events.c"))
    session.send("serve 1")
    session.close_input()
    (sample,) = session.result().event("shop:sale")["recent"]
    assert sample["fields"] == {"price": 1, "item": "tea"}
    assert [frame["function"] for frame in sample["stack"][:3]] == ["sell", "serve", "main"]


@pytest.mark.parametrize(
    "options, names",
    [
        ([], {"hit", "miss", "guarded"}),
        (["--level=warning"], {"miss", "guarded"}),
        (["--keyword=cache"], {"hit", "miss"}),
        (["--level=warning", "--keyword=CACHE"], {"miss"}),
    ],
)
def test_levels_and_keywords_choose_what_is_enabled(launch, attach, tmp_path, options, names):
    (tmp_path / "shop.ini").write_text(
        "[probes]\nprobe = usdt:shop:hit\nlevel = debug\nkeywords = cache\n"
        "[probes]\nprobe = usdt:shop:miss\nlevel = warning\nkeywords = cache, disk\n"
        "[probes]\nprobe = usdt:shop:guarded\nlevel = error\n"
    )
    target = launch("events.c")
    session = attach(target.pid, "--preset=shop.ini", *options)
    assert bool(target.step("guarded")["semaphore"]) == ("guarded" in names)
    snapshot = session.stop()
    assert {event["name"].removeprefix("shop:") for event in snapshot["events"]} == names
    miss = snapshot.event("shop:miss")
    assert (miss["level"], miss["keywords"]) == ("warning", ["cache", "disk"])
