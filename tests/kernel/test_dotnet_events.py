"""The events of real .NET programs, which know their own truth."""

from harness import dotnet

ALL = "event:Shop-Events:*"
HIT, MISS = "Shop-Events:CacheHit", "Shop-Events:CacheMiss"


def splits(row, figure="count"):
    return {split["value"]: split[figure] for split in row["by"]}


@dotnet.versions
def test_events_are_counted_and_split(version, launch_dotnet, attach):
    target = launch_dotnet("shop.cs", version=version)
    session = attach(target.pid, ALL, "--by", f"{ALL}=cache")
    target.step("cache 1000")
    snapshot = session.stop()
    assert splits(snapshot.event(HIT)) == {"prices": 400, "users": 300}
    assert splits(snapshot.event(MISS)) == {"prices": 100, "users": 200}
