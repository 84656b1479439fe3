"""--fields and --by, and the evidence that comes with a slow call."""

import csv

import pytest

from harness.truth import builds


def captured(row):
    """The fields of a row's few calls, in the order in which they were made."""
    return [call["fields"] for call in sorted(row["slowest"], key=lambda call: call["started_at"])]


def logged(path):
    with open(path, newline="") as file:
        return [row["fields"] for row in csv.DictReader(file)]


def split(row):
    return {part["value"]: part["calls"] for part in row["by"]}


@pytest.mark.guest
@builds("gcc -O2", "clang -O0 -no-pie")
def test_integers_in_registers_on_the_stack_and_in_globals(launch, attach, built):
    target = launch("arguments.c", **built)
    session = attach(
        target.pid,
        "--fields=many=a:i8,b:u8,c:i16,d:i32,_,f:hex,g:i64,h:i32,return:i64",
        "--fields=lookup=level:i32@level,mode:str@mode,lost:i32@no_such_variable",
    )
    total = target.step("many")["sum"]
    target.step("lookup 1")
    snapshot = session.stop()

    arguments = {"a": -1, "b": 255, "c": -300, "d": -70000, "f": "0xbeef", "g": -7, "h": 8}
    assert captured(snapshot.function("many")) == [{**arguments, "return": total}]
    assert captured(snapshot.function("lookup")) == [{"level": -3, "mode": "careful", "lost": None}]
    assert "no global variable called no_such_variable" in snapshot.function("lookup")["notes"][0]


def test_nothing_is_captured_unasked(launch, attach):
    target = launch("arguments.c")
    session = attach(target.pid, "show")
    target.step("hostile")
    assert captured(session.stop().function("show")) == [{}, {}]


@pytest.mark.parametrize("kind, most", [("str", 256), ("str1024", 1024)])
def test_a_string_is_marked_only_if_it_was_cut(launch, attach, kind, most):
    target = launch("arguments.c")
    session = attach(target.pid, f"--fields=show=text:{kind}")
    target.step("lengths")
    texts = [fields["text"] for fields in captured(session.stop().function("show"))]
    lengths = (0, 256, 257, 1024, 1025)
    assert sorted(texts) == sorted("x" * n if n <= most else "x" * most + "..." for n in lengths)


@pytest.mark.guest
def test_strings_that_are_hard_to_reach(launch, attach, tmp_path):
    target = launch("arguments.c")
    session = attach(target.pid, "--fields=show=text:str", "--by=show=text", "--log=calls.csv")
    target.step("hard")
    row = session.stop().function("show")

    read = ['text="edge"', 'text="far away"', 'text="far away"']
    assert logged(tmp_path / "calls.csv") == read + ["text=?"] * 3
    assert split(row) == {"edge": 1, "far away": 2, None: 3}
    target.finish()


@pytest.mark.guest
def test_strings_with_a_length(launch, attach, tmp_path):
    target = launch("arguments.c")
    session = attach(target.pid, "--fields=put=data:str(size),size:i32", "--log=calls.csv")
    target.step("put")
    session.stop()
    assert logged(tmp_path / "calls.csv") == [
        'data="abc" size=3',
        'data="ab"... size=6',
        'data="far" size=3',
        'data="" size=0',
        "data=? size=-1",
    ]


def test_hostile_strings_stay_text(launch, attach, tmp_path):
    target = launch("arguments.c")
    session = attach(target.pid, "--fields=show=text:str", "--by=show=text", "--log=calls.csv")
    target.step("hostile")
    assert len(split(session.stop().function("show"))) == 2

    log = (tmp_path / "calls.csv").read_text()
    for text in (log, session.stdout.drain()):
        assert "calc" in text and all(c.isprintable() or c == "\n" for c in text)
    rows = list(csv.reader(log.splitlines()))
    assert len(rows) == 3 and not any(cell[:1] in tuple("=+-@") for row in rows for cell in row)


@pytest.mark.unguarded
def test_values_past_the_limit_share_a_row(launch, attach):
    target = launch("arguments.c")
    session = attach(target.pid, "--fields=lookup=key:i32", "--by=lookup=key")
    target.step("lookup 1000")
    *values, rest = session.stop().function("lookup")["by"]
    assert [row["completed"] for row in values] == [10] * 64
    assert rest["other"] and rest["completed"] == 360


@pytest.mark.parametrize("returns", ["auto", "sites", "trampoline"])
@pytest.mark.unguarded
def test_by_result(launch, attach, returns):
    target = launch("arguments.c")
    options = ["--fields=lookup=return:i32", "--by=lookup=return", f"--returns={returns}"]
    session = attach(target.pid, *options)
    target.step("lookup 10000")
    row = session.stop().function("lookup")
    assert split(row) == {"-1": 3400, "0": 3300, "1": 3300}
    assert sum(part["total_ns"] for part in row["by"]) == row["total_ns"]


def test_go_arguments_and_results(launch, attach):
    target = launch("arguments.go")
    fields = "table:gostr,id:i32,deep:u8,limit:u64,return:gostr,twice:i64@return2"
    session = attach(target.pid, f"--fields=main.find={fields}")
    target.step("find")
    (call,) = session.stop().function("main.find")["slowest"]
    arguments = {"table": "users", "id": -21, "deep": 1, "limit": 1 << 40}
    assert call["fields"] == {**arguments, "return": "USERS", "twice": -42}


def test_where_the_time_of_a_slow_call_went(launch, attach):
    target = launch("arguments.c")
    session = attach(target.pid, "blocks", "computes", "nap", "tick")
    target.step("slow")
    snapshot = session.stop()
    (blocks,), (computes,) = (snapshot.function(name)["slowest"] for name in ("blocks", "computes"))

    for call in (blocks, computes):
        parts = (call["time"][part] for part in ("running_ns", "waiting_ns", "blocked_ns"))
        assert sum(parts) == call["duration_ns"]
    assert blocks["time"]["voluntary_switches"] >= 6
    assert blocks["time"]["blocked_ns"] >= 55e6 - blocks["time"]["precision_ns"]
    assert computes["time"]["running_ns"] >= 59e6 - computes["time"]["precision_ns"]
    assert computes["time"]["minor_faults"] >= 50
    inner = [(call["function"], call["calls"]) for call in blocks["inner"]]
    assert inner == [("nap", 6), ("tick", 1)]
    assert blocks["inner"][0]["total_ns"] == snapshot.function("nap")["total_ns"]
    assert snapshot.function("blocks")["recent_slowest"] == [blocks]
