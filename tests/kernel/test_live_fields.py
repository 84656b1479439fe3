"""Choosing a row's fields, split and filter in the dashboard, while it counts."""

import re

import pytest

from harness.machine import wait_until
from harness.snapshot import Snapshot

FAST = ["--interval", "100ms", "--max-overhead", "off"]


def saved(screen, folder, key, suffix):
    for old in folder.glob(f"perfdash-*{suffix}"):
        old.unlink()
    screen.press(key)
    (path,) = wait_until(lambda: list(folder.glob(f"perfdash-*{suffix}")), "a saved file")
    return path


def choose(screen, path, key):
    """Goes down the tree of parameters to `path`, and presses `key` there."""

    def names(shown):
        return [re.sub(r"^\W+", "", line).split(" ")[0] for line in shown.splitlines()[4:]]

    def indent(shown, line):
        return len(re.match(r"\W*", shown.splitlines()[4 + line])[0])

    index = -1
    for depth, part in enumerate(path.split(".")):
        if depth:
            screen.press("Right")
            screen.wait_for(lambda now: indent(now, index + 1) > indent(now, index))
        shown = screen.wait_for(lambda now: "PARAMETER" in now and part in names(now)[index + 1:])
        index = names(shown).index(part, index + 1)
        screen.press("Home", *["Down"] * index)
    screen.wait_for(f" {path} ")
    screen.press(key)


def test_without_debug_information_and_with_no_call_lost(
    launch, terminal, executable, attach, tmp_path
):
    target = launch("tenants.c", flags="-Wl,--strip-debug")
    screen = terminal([executable, "attach", target.pid, "serve", *FAST])
    screen.wait_for("CALLS")
    target.step("serve 100")
    screen.wait_for(re.compile(r"serve +100 "))

    target.send("paced")
    screen.press("f")
    choose(screen, "arg1.i32", "Space")
    screen.wait_for("captured")
    choose(screen, "arg0.str", "Enter")
    screen.wait_for(" globex ")
    screen.press("f")
    choose(screen, "arg1.i32", "Space")
    screen.wait_for(lambda shown: "captured" not in shown)
    screen.press("Escape")
    screen.wait_for("CALLS")
    screen.press("w")
    screen.type("return.i32 <")
    screen.wait_for("expected a number")
    screen.type(" 0")
    screen.press("Enter")
    screen.wait_for(re.compile(r"[1-9][\d.k]+ filtered out by return.i32 < 0"))
    calls = target.step("stop")["calls"]

    row = Snapshot(saved(screen, tmp_path, "s", ".json").read_text()).function("serve")
    assert row["completed"] + row["filtered"] == 100 + calls
    assert {part["value"] for part in row["by"]} <= {"acme", "acme-east", "globex", None}

    preset = saved(screen, tmp_path, "S", ".ini")
    session = attach(target.pid, f"--preset={preset}")
    target.step("serve 100")
    row = session.stop().function("serve")
    assert (row["calls"], row["filtered"], row["by_field"]) == (20, 80, "arg0.str")
    assert {call["fields"]["return.i32"] for call in row["slowest"]} == {-1}


def test_a_span_and_an_event(launch, terminal, executable, attach, tmp_path):
    target = launch("tenants.c", flags="-Wl,--strip-debug")
    probes = ["--span=job=serve..inner", "usdt:shop:sale"]
    screen = terminal([executable, "attach", target.pid, *probes, *FAST])
    screen.wait_for("job span")
    target.send("paced")
    screen.press("f")
    choose(screen, "arg0.str", "Enter")
    screen.wait_for(" globex ")
    screen.press("6", "f")
    choose(screen, "arg1.i32", "w")
    screen.wait_for("arg1.i32 ==")
    screen.type("7")
    screen.press("Enter")
    screen.wait_for("where arg1.i32 == 7")
    target.step("stop")

    session = attach(target.pid, f"--preset={saved(screen, tmp_path, 'S', '.ini')}")
    target.step("serve 100")
    snapshot = session.stop()
    assert [part["completed"] for part in snapshot.span("job")["by"]] == [25] * 4
    assert (snapshot.event("shop:sale")["count"], snapshot.functions("serve")) == (1, [])


@pytest.mark.parametrize(
    "source, compiler, function, path",
    [
        ("slow_tenant.cpp", "gcc", "Shop::place", "order.customer.name"),
        ("slow_tenant.cpp", "clang", "look_up", "customer.name"),
        ("slow_tenant.go", "go", "main.handle", "r.Host"),
    ],
)
def test_finding_the_slow_tenant(
    launch, terminal, executable, tmp_path, source, compiler, function, path
):
    target = launch(source, compiler=compiler)
    screen = terminal([executable, "attach", target.pid, function, "-i", "200ms"], rows=50)
    screen.wait_for(re.compile(rf"{function} .* [1-9]\d\d+ "))
    screen.press("t", "f")
    choose(screen, path, "Enter")
    # It is the 74th value, so the kernel has no room left for it.
    screen.wait_for(re.compile(rf"{function} .*\n.* tenant-73 +[1-9]\d+ "))
    screen.press("Home", "Down", "w")
    screen.wait_for(f'{path} == "tenant-73"')
    screen.press("Enter")
    screen.wait_for(re.compile(r"[1-9][\d.k]+ filtered out"))

    preset = saved(screen, tmp_path, "S", ".ini").read_text()
    assert f'fields = {path}\nby = {path}\nwhere = {path} == "tenant-73"\n' in preset
