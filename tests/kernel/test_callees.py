"""The callees that `d` adds, and the mark on a self time that includes callees without probes."""

import re

from harness.snapshot import Snapshot

FAST = ["--interval", "100ms"]


def quit_with_names(screen, path):
    screen.press("q")
    assert screen.wait_exit() == 0
    return {row["name"] for row in Snapshot(path.read_text())["functions"]}


def test_d_takes_what_samples_saw_through_pointers(launch, terminal, executable, tmp_path):
    target = launch("callees.c")
    command = [executable, "attach", target.pid, "dispatch", "-o", "end.json", *FAST]
    screen = terminal(command, columns=160)
    screen.wait_for(re.compile(r"dispatch +\d+ .* \+\d"))
    screen.press("d")
    screen.wait_for("probing 2 callees of dispatch: 2 seen in samples")
    screen.wait_for(re.compile(r"− dispatch +\d+ +\S+ +\+\d.*(\n.* (nap|burn) +\d+ .*){2}"))
    assert quit_with_names(screen, tmp_path / "end.json") == {"dispatch", "burn", "nap"}


def test_d_on_a_rare_function_goes_by_its_code(launch, terminal, executable, tmp_path):
    target = launch("callees.c")
    command = [executable, "attach", target.pid, "seldom", "-o", "end.json", *FAST]
    screen = terminal(command, columns=160)
    screen.wait_for(" 1 probe ")
    screen.press("d", "?")
    screen.wait_for("Help ─")
    screen.wait_for("8 named in its code, since sampling did not see it. 4 more are left")
    screen.wait_for(" 9 probes ")
    screen.press("Escape", "1", "d")
    screen.wait_for(" 13 probes ")
    steps = {f"step_{number}" for number in range(12)}
    assert quit_with_names(screen, tmp_path / "end.json") == {"seldom", *steps}


def marked(snapshot):
    return {row["name"] for row in snapshot["functions"] if row.get("has_unprobed_callees")}


def test_the_mark_is_on_those_with_unprobed_callees(launch, attach, perfdash, tmp_path):
    def run(*probes):
        target = launch("callees.c")
        session = attach(target.pid, *probes)
        target.step()
        session.snapshot_when(lambda shown: all(row["completed"] for row in shown["functions"]))
        return marked(session.stop()), session.output

    callers = ["seldom", "calls_a_step", "calls_libc", "dispatch"]
    first, first_path = run(*callers, "step_1")
    assert first == set(callers)
    second, second_path = run(*callers, "step_*", "libc:getppid")
    assert second == {"dispatch"}

    for paths in [(first_path, second_path), (second_path, first_path)]:
        merged = tmp_path / "merged.json"
        perfdash("merge", *paths, "-o", merged)
        assert marked(Snapshot(merged.read_text())) == set(callers)
        merged.unlink()
