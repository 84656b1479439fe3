"""From a pid to the function at fault by keys alone, with real probes and a real terminal."""

import re

import pytest

from harness.snapshot import Snapshot, outcomes

FAST = ["--interval", "100ms", "--max-overhead", "off"]


@pytest.fixture
def target(launch):
    return launch("layers.c")


def calls(name, count):
    return re.compile(rf"\b{name}( removed)? +{count} ")


def pick(screen, typed, name):
    screen.wait_for("Choose functions")
    screen.type(typed)
    screen.wait_for(re.compile(rf"▸{name} "))


def wait_probes(screen, count):
    screen.wait_for(re.compile(rf" {count} probes? "))


def test_from_the_process_picker_to_live_figures(target, terminal, executable):
    screen = terminal([executable, "attach", *FAST], columns=120)
    screen.wait_for("Choose a process")
    screen.type(str(target.pid))
    screen.wait_for(re.compile(rf"> {target.pid}\b(?s:.*)▸ *{target.pid} +layers"))
    screen.press("Enter")
    pick(screen, "servereq", "serve_request")
    screen.press("Space", "C-u")
    pick(screen, "flushdisk", "flush_to_disk")
    screen.press("Space", "Enter")
    wait_probes(screen, 2)
    target.step()
    screen.wait_for(calls("serve_request", 50))
    screen.wait_for(calls("flush_to_disk", 50))


def test_adding_and_removing_leave_the_other_rows_exact(target, terminal, executable):
    screen = terminal([executable, "attach", target.pid, "serve_request", *FAST], columns=120)
    wait_probes(screen, 1)
    target.step()
    screen.press("a")
    pick(screen, "parse_req", "parse_request")
    screen.press("Enter")
    wait_probes(screen, 2)
    target.step()
    screen.wait_for(calls("parse_request", 50))

    screen.type("/parse\nx")
    wait_probes(screen, 1)
    screen.press("Escape")
    target.step()
    screen.wait_for(calls("serve_request", 150), calls("parse_request", 50))


def test_a_busy_row_stays_exact_while_its_link_is_replaced(launch, terminal, executable, tmp_path):
    target = launch("hot.c")
    probes = ["libc:malloc", "libc:free", "allocate", "--returns", "sites", "-o", "end.json"]
    screen = terminal([executable, "attach", target.pid, *probes, *FAST], columns=120)
    wait_probes(screen, 3)
    target.go("malloc 2000")
    screen.type("/free\nx")
    wait_probes(screen, 2)
    made = target.wait_ready()["calls"]
    screen.press("q")
    screen.wait_exit()
    snapshot = Snapshot((tmp_path / "end.json").read_text())
    assert outcomes(snapshot.function("malloc")) == {"completed": made}
    assert snapshot.function("free")["calls"] <= made
    assert snapshot.function("free")["state"] == "removed"


def test_reset_counts_from_the_key_press_whatever_the_interval(target, terminal, executable):
    slow = ["--interval", "1h", "--max-overhead", "off"]
    screen = terminal([executable, "attach", target.pid, "serve_request", *slow], columns=120)
    wait_probes(screen, 1)
    target.step()
    screen.press("r", "s")
    assert calls("serve_request", 0).search(screen.wait_for("saved"))
    target.step()
    target.finish()
    screen.wait_for(" exited ", calls("serve_request", 50))


def test_drilling_down_a_level_at_a_time(target, terminal, executable):
    screen = terminal([executable, "attach", target.pid, "serve_request", *FAST], columns=120)
    wait_probes(screen, 1)
    target.step()
    screen.wait_for(calls("serve_request", 50))
    screen.press("d")
    wait_probes(screen, 3)
    target.step()
    screen.wait_for(re.compile(r"▸− serve_request +50 .*\n.*  store_record +50 .*\n.*parse_request"))
    screen.press("Down", "d")
    wait_probes(screen, 4)
    target.step()
    screen.wait_for(re.compile(r"▸  − store_record +50 .*\n│ {8}flush_to_disk +50 "))


def test_probing_a_caller(target, terminal, executable):
    screen = terminal([executable, "attach", target.pid, "flush_to_disk", *FAST], columns=120)
    wait_probes(screen, 1)
    target.step()
    screen.press("c")
    screen.wait_for(re.compile(r"▸store_record +50 +100"))
    screen.press("Enter")
    wait_probes(screen, 2)
    target.step()
    screen.wait_for(re.compile(r"store_record +50 .*\n.*flush_to_disk +50 "))
