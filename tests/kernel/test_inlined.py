"""Inlined copies are part of their function's row, lines are events, and stacks show both."""

import csv
import io
import re

import pytest

from harness.snapshot import outcomes
from harness.targets import SOURCES
from harness.truth import assert_time, builds, settled

MS = 1_000_000
COMPILERS = builds("gcc -O2", "clang -O2")


def line(source, tag):
    """The probe for the line that a comment has tagged."""
    lines = (SOURCES / source).read_text().splitlines()
    return f"{source}:{next(i for i, text in enumerate(lines, 1) if f'LINE: {tag}' in text)}"


def frames(stack):
    return [(frame["function"], frame.get("inlined", False)) for frame in stack]


@pytest.mark.unguarded
@builds("gcc -O2", "clang -O2", "gcc -O0", "gcc -Os", "gcc -O3 -gsplit-dwarf")
def test_copies_and_lines_are_counted_and_timed(launch, attach, built):
    target = launch("inlined.c", **built)
    passes = {"between": 10, "body": 50, "arm": 3, "twice": 10}
    lines = {line("inlined.c", tag): count for tag, count in passes.items()}
    calls = {"twofold": 20, "outer": 10, "sleeper": 10, "looper": 10, "chooser": 5, "jumper": 10}
    session = attach(target.pid, *calls, "nesting", *lines)
    truth = target.step()
    snapshot = session.stop()
    assert {name: outcomes(snapshot.function(name)) for name in calls} == {
        name: {"completed": count} for name, count in calls.items()
    }
    assert {name: snapshot.event(name)["count"] for name in lines} == lines
    assert not any("count_accuracy" in snapshot.function(name) for name in ("outer", "sleeper"))
    assert snapshot.function("twofold")["min_ns"] >= MS
    assert snapshot.function("jumper")["min_ns"] >= 2 * MS

    host, outer, inner = (snapshot.function(name) for name in ("nesting", "outer", "sleeper"))
    assert_time(outer["total_ns"], truth, "outer")
    assert host["self_ns"] == host["total_ns"] - outer["total_ns"]
    assert outer["self_ns"] == outer["total_ns"] - inner["total_ns"]
    assert frames(inner["callers"]) == [("outer", True)]
    stack = frames(inner["slowest"][0]["stack"])
    assert stack[:4] == [("sleeper", True), ("outer", True), ("nesting", False), ("main", False)]


@pytest.mark.unguarded
@builds("gcc -O3", "gcc -Os", "clang -O2")
def test_a_count_is_exact_or_is_marked(launch, attach, built):
    target = launch("rearranged.c", **built)
    names = ["plain", "vectorised", "sunk", "threaded", "reused"]
    # Clang leaves no trace of one of its copies.
    names += ["merged"] * (built["compiler"] == "gcc")
    session = attach(target.pid, *names)
    target.step()
    snapshot = session.stop()
    for name in names:
        row = snapshot.function(name)
        holds = {None: row["calls"] == 64, "at_least": row["calls"] <= 64, "estimated": True}
        assert holds[row.get("count_accuracy")], (name, row["calls"], row["notes"])
        assert ("count_accuracy" in row) == any(" may be " in note for note in row["notes"])
    assert "count_accuracy" not in snapshot.function("plain")
    # Without markers, plain computation may also be seen to run too often.
    mark = "at_least" if built["compiler"] == "gcc" else "estimated"
    assert snapshot.function("reused")["count_accuracy"] in (mark, "estimated")


@COMPILERS
def test_a_line_has_its_own_variables_as_they_are_before_it(launch, attach, built):
    target = launch("variables.c", **built)
    truth = {"call": "7"}
    # Clang leaves nothing of a line without instructions.
    if built["compiler"] == "gcc":
        truth |= {"assignment": "7", "last": "107"}
    probes = {line("variables.c", tag): value for tag, value in truth.items()}
    session = attach(target.pid, *(f"--by={probe}=number" for probe in probes))
    target.step()
    snapshot = session.stop()
    for probe, value in probes.items():
        assert [split["value"] for split in snapshot.event(probe)["by"]] == [value]


def test_a_line_whose_marker_is_on_one_way_of_two_is_marked(launch, attach):
    target = launch("variables.c")
    probe = line("variables.c", "join")
    session = attach(target.pid, probe)
    target.step()
    event = session.stop().event(probe)
    assert event["count"] == 2 or event["count_accuracy"] == "estimated"


def test_every_output_marks_a_count_that_is_a_bound(launch, attach, perfdash, terminal, executable):
    target = launch("rearranged.c")
    session = attach(target.pid, "plain", "reused")
    target.step()
    session.stop()
    path = session.output
    merged = path.with_name("merged.json")
    perfdash("merge", path, path, "-o", merged)

    def report(form):
        return perfdash("report", merged, "--format", form).stdout

    assert re.search(r"^reused +>=\d+ +>=.*^plain +128 |^plain +128 .*^reused +>=\d+ +>=",
                     report("text"), re.M | re.S)
    records = csv.DictReader(io.StringIO(report("csv")))
    assert {row["name"]: row["count_accuracy"] for row in records} == {
        "plain": "",
        "reused": "at_least",
    }
    assert re.findall(r'count_inexact{function="(\w+)".* (\d)', report("prometheus")) == [
        ("reused", "1")
    ]
    assert len(re.findall(r"before +>=", perfdash("diff", path, path).stdout)) == 1
    screen = terminal([executable, "view", path], columns=160)
    screen.wait_for(re.compile(r"reused\W* +[≥>]\d+ "))


@COMPILERS
def test_a_stack_has_a_frame_for_each_inlined_call(launch, attach, built):
    target = launch("inlined.c", **built)
    session = attach(target.pid, "pause_for")
    target.step("slow")
    row = session.stop().function("pause_for")
    stack = row["slowest"][0]["stack"]
    assert frames(stack[1:4]) == [("sleeper", True), ("outer", True), ("nesting", False)]
    source = (SOURCES / "inlined.c").read_text().splitlines()
    for frame, call in zip(stack[1:], ("pause_for(cost_ns)", "sleeper(id)", "outer(i)")):
        assert call in source[frame["line"] - 1]
    assert sorted(frames(row["callers"])) == [("outer", True), ("sleeper", True)]


@COMPILERS
def test_a_line_is_a_point_of_a_span(launch, attach, built):
    target = launch("inlined.c", **built)
    session = attach(target.pid, "--span", f"s=sleeper..{line('inlined.c', 'between')}")
    truth = target.step()
    span = session.stop().span("s")
    assert outcomes(span) == {"completed": 10}
    assert span["total_ns"] >= truth["outer.inside_ns"]


@pytest.mark.parametrize("hot_ms", [0, 1500])
def test_a_hang_in_a_copy_is_stuck(launch, attach, hot_ms):
    target = launch("inlined.c")
    session = attach(target.pid, "hanger", "--stuck", "300ms")
    target.step(f"hang {hot_ms}")
    snapshot = session.snapshot_when(lambda now: any(call["stuck"] for call in now["open_calls"]))
    stack = frames(snapshot["open_calls"][0]["stack"])
    assert stack[stack.index(("hanger", True)) + 1] == ("hang_host", False)
    target.step()
    row = session.snapshot_when(lambda now: not now["open_calls"]).function("hanger")
    assert row["sampled"] == bool(hot_ms) and row["max_ns"] >= 250 * MS
    assert frames(row["slowest"][0]["stack"])[:2] == [("hanger", True), ("hang_host", False)]


def test_a_copy_without_an_honest_time_is_counted_and_says_so(launch, attach):
    target = launch("inlined.c")
    session = attach(target.pid, "unframed")
    target.step()
    row = session.stop().function("unframed")
    assert outcomes(row) == {"untimed": 1}
    assert sum("timed" in note for note in row["notes"]) == 1


@COMPILERS
def test_a_copy_has_its_arguments_and_no_result(launch, attach, built):
    target = launch("inlined.c", **built)
    session = attach(target.pid, "chooser", "--fields", "chooser=number,return")
    target.step()
    calls = session.stop().function("chooser")["slowest"]
    assert sorted(call["fields"]["number"] for call in calls) == [1, 3, 5, 7, 9]
    assert {call["fields"]["return"] for call in calls} == {None}


def test_the_picker_and_d_take_a_function_that_is_only_inlined(launch, terminal, executable):
    target = launch("inlined.c")
    screen = terminal([executable, "attach", target.pid, "--interval", "100ms"], columns=160)
    screen.wait_for("hang_host")
    screen.press(*"sleeper")
    screen.wait_for(re.compile(r"sleeper +inlined"))
    screen.press("Enter")
    screen.wait_for(" 1 probe ")
    target.step()
    screen.wait_for(re.compile(r"sleeper +10 .* \+\d"))
    screen.press("d")
    screen.wait_for("probing 1 callee of sleeper")
    screen.wait_for(" 2 probes ")
    target.step()
    screen.wait_for("pause_for")


@COMPILERS
def test_a_copy_that_an_exception_leaves_is_abandoned(launch, attach, built):
    target = launch("inlined.cpp", **built)
    session = attach(target.pid, "shop::Cart::total")
    target.step()
    settled(session, "shop::(anonymous namespace)::Cart::total", completed=5, abandoned=5)


@COMPILERS
def test_many_instances_of_a_template_after_a_try_block_are_each_timed(launch, attach, built):
    target = launch("inlined.cpp", **built)
    session = attach(target.pid, "stage<*")
    target.step()
    assert [outcomes(row) for row in session.stop()["functions"]] == [{"completed": 10}] * 10


def test_line_tables_suffice_to_join_a_function_and_its_copies(launch, attach):
    target = launch("inlined.c", compiler="clang", flags="-gline-tables-only")
    session = attach(target.pid, "twofold")
    target.step()
    assert [outcomes(row) for row in session.stop()["functions"]] == [{"completed": 20}]


def test_copies_that_line_tables_name_without_their_scope_make_the_count_a_bound(launch, attach):
    target = launch("inlined.cpp", compiler="clang", flags="-gline-tables-only")
    session = attach(target.pid, "shop::weigh", "catcher")
    target.step()
    snapshot = session.stop()
    row = snapshot.function("shop::weigh")
    assert (row["calls"], row["count_accuracy"]) == (10, "at_least")
    assert any("line tables alone" in note for note in row["notes"])
    assert "count_accuracy" not in snapshot.function("catcher")


@COMPILERS
def test_f_splits_a_line_by_a_variable(launch, terminal, executable, built):
    target = launch("inlined.c", **built)
    probe = line("inlined.c", "arm")
    screen = terminal([executable, "attach", target.pid, probe, "--interval", "100ms"], columns=160)
    screen.wait_for(probe)
    screen.press("f")
    screen.wait_for(re.compile(r"number +int"))
    screen.press("Enter")
    screen.wait_for("COUNT")
    target.step()
    screen.wait_for(re.compile(r"number=1 +1 .*\n.*number=5 +1 .*\n.*number=7 +1 "))


@pytest.mark.parametrize(
    "source, name", [("inlined.rs", "inlined::nap"), ("inlined.go", "main.nap")]
)
def test_rust_and_go(launch, attach, source, name):
    target = launch(source)
    session = attach(target.pid, name, line(source, "nap"))
    target.step()
    snapshot = session.stop()
    row = snapshot.function(name)
    assert outcomes(row) == {"completed": 10} and row["total_ns"] >= 15 * MS
    assert frames(row["slowest"][0]["stack"])[0] == (name, True)
    assert snapshot.event(line(source, "nap"))["count"] == 10


def test_the_log_names_the_caller_of_a_copy(launch, attach, tmp_path):
    target = launch("inlined.c")
    session = attach(target.pid, "sleeper", "--log", tmp_path / "calls.csv")
    target.step()
    session.stop()
    records = csv.DictReader((tmp_path / "calls.csv").read_text().splitlines())
    assert [record["caller"].split()[0] for record in records] == ["outer"] * 10


def test_diff_names_an_inlined_function_as_the_regression(launch, attach, perfdash):
    target = launch("inlined.c")
    files = []
    for word in ("go", "slow"):
        session = attach(target.pid, "sleep*", "loop*")
        target.step(word)
        session.stop()
        files.append(session.output)
    result = perfdash("diff", *files, "--fail-above", "p50=300%", status=3)
    assert "sleeper" in result.stderr
