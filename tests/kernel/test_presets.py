"""Each shipped preset against a real program, with the default options."""

import sys
from pathlib import Path

import pytest

from harness.servers import Redis, conda_program
from harness.snapshot import outcomes
from harness.targets import SOURCES


@pytest.fixture
def preset(attach):
    return lambda name, pid, *options: attach(pid, f"--preset={name}", *options)


@pytest.fixture
def python(launch):
    return launch(Path(sys.executable), SOURCES / "garbage.py")


@pytest.fixture
def connect(postgres, spawn):
    """connect() opens a connection, and gives a function that runs statements over it."""

    def open_connection():
        client = spawn(postgres.psql_command())

        def run(statements, wait=True):
            start = len(client.stdout.lines)
            client.send(f"{statements}\n\\echo done")
            assert not wait or client.stdout.find("done".__eq__, start) is not None

        run("")
        return run

    return open_connection


def split(row, figure="calls"):
    return {part["value"]: part[figure] for part in row["by"]}


@pytest.mark.parametrize("mode", ["simple", "extended", "prepared"])
def test_postgresql_counts_match_pgbench(postgres, preset, tmp_path, mode):
    statements = ["BEGIN;", "SELECT count(*) FROM pg_class;", "COMMIT;"]
    # On a crowded machine, a new backend can get to its first queries before its probes do.
    pause = ["\\if :first", "\\sleep 300 ms", "\\set first 0", "\\endif"]
    script = tmp_path / "script.sql"
    script.write_text("\n".join(pause + statements))
    session = preset("postgresql", postgres.pid)
    report = postgres.pgbench("-n", "-M", mode, "-c", 4, "-t", 250, "-D", "first=1", "-f", script)
    snapshot = session.stop()

    assert "processed: 1000/1000" in report
    query = snapshot.span("query")
    assert outcomes(query) == {"completed": 3000}
    assert {call["fields"]["sql"] for call in query["slowest"]} <= set(statements)
    # Connecting and preparing are transactions too.
    assert 1000 <= snapshot.span("transaction")["completed"] <= 1030


def test_postgresql_keeps_1024_bytes_of_sql(postgres, connect, preset):
    run = connect()
    session = preset("postgresql", postgres.pid)
    sql = f"SELECT length('{'x' * 2000}');"
    run(sql)
    assert session.stop().span("query")["slowest"][0]["fields"] == {"sql": sql[:1024] + "..."}


def test_postgresql_failures_do_not_look_hung(postgres, connect, preset):
    holder, *clients = (connect() for _ in range(6))
    holder("CREATE TABLE t (n int); BEGIN; LOCK t;")
    session = preset("postgresql", postgres.pid, "--stuck=1s")
    clients[0]("SELECT 1 / 0;")
    clients[1]("BEGIN; SAVEPOINT s; SELECT 1 / 0;")
    clients[2]("BEGIN; SELEC; SELECT 1;")
    clients[3]("BEGIN; ROLLBACK;")
    clients[4]("BEGIN; SET lock_timeout = 10; SAVEPOINT s; SELECT * FROM t;")
    snapshot = session.snapshot_when(lambda seen: seen["open_calls"][-1]["age_ns"] > 1.3e9)

    assert outcomes(snapshot.span("query")) == {"completed": 8, "abandoned": 5}
    assert outcomes(snapshot.span("lock wait")) == {"abandoned": 1}
    assert {call["function"] for call in snapshot["open_calls"]} == {"transaction"}
    session.stop()
    assert "stuck" not in session.stderr.drain()


def test_postgresql_lock_waits_and_checkpoints(postgres, connect, preset):
    holder, waiter = connect(), connect()
    holder("CREATE TABLE t (n int); BEGIN; LOCK t;")
    table = int(postgres.sql("SELECT 't'::regclass::oid"))
    session = preset("postgresql", postgres.pid, "--stuck=lock wait=100ms")
    waiter("SELECT * FROM t;", wait=False)
    assert "SELECT * FROM t" in session.stderr.wait_for("stuck: lock wait")
    holder("COMMIT; CHECKPOINT;")
    snapshot = session.snapshot_when(lambda seen: seen.span("lock wait")["completed"])

    (wait,) = snapshot.span("lock wait")["slowest"]
    assert wait["fields"]["relation"] == table and wait["duration_ns"] >= 100e6
    assert outcomes(snapshot.span("checkpoint")) == {"completed": 1}


def test_redis_agrees_with_its_own_statistics(redis, preset):
    redis.cli("DEBUG", "POPULATE", 100_000)
    redis.cli("CONFIG", "RESETSTAT")
    session = preset("redis", redis.pid)
    redis.benchmark("-n", 40, "-c", 2, "-t", "get,set,incr,lpush,lrange_100,zadd")
    redis.cli("-r", 10, "KEYS", "no-such-*")
    snapshot, stats = session.stop(), redis.command_stats()

    del stats["config|resetstat"]
    calls = {row["name"].lower(): row["calls"] for row in snapshot["functions"] if row["calls"]}
    assert calls == {f"{name.replace('|', '')}command": s["calls"] for name, s in stats.items()}
    keys_ns = snapshot.function("keysCommand")["total_ns"]
    assert keys_ns == pytest.approx(stats["keys"]["usec"] * 1000, rel=0.05)


@pytest.fixture(params=["distribution", "redis-server=8.8", "valkey-server=9.1"])
def any_redis(request, own, public_path):
    program = conda_program(*request.param.split("=")) if "=" in request.param else None
    return own(Redis(public_path, program))


@pytest.mark.unguarded
def test_redis_has_every_command_and_no_helper(any_redis, preset):
    """Each command is sent once, with as many arguments as get it to its function."""
    server = any_redis
    names = server.cli("COMMAND", "LIST").split()
    leaves = {name for name in names if not any(other.startswith(f"{name}|") for other in names)}
    # These would end the server, or turn the connection into a replica's.
    leaves -= {"shutdown", "sync", "psync"}
    lines = []
    for name in sorted(leaves):
        arity = abs(int(server.converse(f"COMMAND INFO {name}\n").split(b"\r\n")[4][1:]))
        words = name.split("|")
        lines.append(" ".join(words + ["x"] * (arity - len(words))) + "\n")
    server.cli("CONFIG", "RESETSTAT")
    session = preset("redis", server.pid)
    for line in lines:
        if line != "config resetstat\n":
            server.converse(line)
    snapshot, stats = session.stop(), server.command_stats()

    ran = {name.lower() for name, figures in stats.items() if figures["calls"]}
    assert len(ran) > 300 and ran >= {name.lower() for name in leaves if "|" not in name}
    del stats["config|resetstat"]
    # The functions of EVAL_RO and EVALSHA_RO call those of EVAL and EVALSHA.
    nested = stats["eval_ro"]["calls"] + stats["evalsha_ro"]["calls"]
    calls = sum(row["calls"] for row in snapshot["functions"])
    assert calls - nested == sum(figures["calls"] for figures in stats.values())
    rows = {row["name"] for row in snapshot["functions"]}
    assert rows >= {"shutdownCommand", "syncCommand"}
    assert not rows & {"processCommand", "lookupCommand", "setGenericCommand"}


def test_python_pauses_agree_with_gc_callbacks(python, preset):
    session = preset("python", python.pid)
    truth = python.step("collect")
    span = session.stop().span("gc")

    assert split(span, "completed") == {str(n): truth[f"count{n}"] for n in range(3)}
    for generation, total_ns in split(span, "total_ns").items():
        assert 0 < total_ns <= truth[f"paused{generation}_ns"]
    assert split(span, "total_ns")["2"] >= truth["paused2_ns"] / 2


def test_python_imports_nest(python, preset):
    session = preset("python", python.pid)
    python.step("import")
    span = session.stop().span("import")
    assert span["completed"] == span["calls"] > 3
    assert span["slowest"][0]["fields"] == {"module": "json"}


def test_python_function_entries_are_right_or_have_a_note(python, attach):
    session = attach(python.pid, "usdt:python:function__entry")
    python.step("call")
    event = session.stop().event("python:function__entry")
    assert event["count"] >= 100 or "usdt:python:line" in event["notes"][0]

    entry = "usdt:python:function__entry"
    by_name = [f"--fields={entry}=_,name:str", f"--by={entry}=name"]
    session = attach(python.pid, *by_name, "usdt:python:line")
    python.step("call")
    event = session.stop().event("python:function__entry")
    assert split(event, "count")["nothing"] == 100 and event["notes"] == []


def test_go_pauses(launch, preset):
    target = launch("arguments.go")
    session = preset("go", target.pid)
    truth = target.step("collect")
    span = session.stop().span("stop the world")
    # Each of the two readings of the runtime's statistics stops the world too.
    assert outcomes(span) == {"completed": 2 * truth["collections"] + 2}
    readings_ns = sum(pause["duration_ns"] for pause in span["slowest"][:2])
    assert 0 < span["total_ns"] - readings_ns <= truth["paused_ns"]


@pytest.mark.parametrize("flags", ["", "-static-libstdc++"])
def test_cpp_throws_by_type(launch, preset, flags):
    target = launch("throws.cpp", flags=flags)
    session = preset("exceptions", target.pid)
    target.step()
    snapshot = session.stop()

    assert split(snapshot.span("throw"), "completed") == {
        "shop::SoldOut<int>": 5,
        "std::out_of_range": 4,
        "int": 3,
        "(anonymous namespace)::Private": 2,
        "std::runtime_error": 1,
    }
    assert snapshot.span("throw")["notes"] == []
    assert outcomes(snapshot.span("rethrow")) == {"completed": 1}
    first = snapshot.event("libstdcxx:throw")["recent"][-1]
    assert first["fields"] == {"type": "shop::SoldOut<int>"}
    assert "order" in [frame["function"] for frame in first["stack"]]
    target.finish()


def test_rust_panics(launch, preset):
    target = launch("panics.rs")
    session = preset("exceptions", target.pid)
    target.step()
    assert session.stop().total("rust_panic") == 5
    target.finish()


def test_a_preset_of_which_nothing_matches_is_an_error(launch, perfdash):
    refusal = perfdash("attach", launch("libc_calls.c").pid, "--preset=exceptions", status=1)
    assert "no function matches" in refusal.stderr


def test_malloc(launch, preset):
    target = launch("libc_calls.c")
    session = preset("malloc", target.pid)
    target.step()
    snapshot = session.stop()
    assert split(snapshot.function("malloc"))["12345"] == 100
    assert snapshot.function("realloc")["slowest"][0]["fields"]["size"] == 23456
    assert snapshot.function("free")["calls"] >= 100


def test_io(launch, preset):
    target = launch("libc_calls.c")
    session = preset("io", target.pid)
    fd = target.step()["fd"]
    snapshot = session.stop()
    assert split(snapshot.function("write"), "completed")[str(fd)] == 50
    assert snapshot.function("open")["slowest"][0]["fields"] == {"path": "/dev/null", "return": fd}


def test_locks(launch, preset):
    target = launch("libc_calls.c")
    session = preset("locks", target.pid)
    truth = target.step()
    snapshot = session.stop()
    row, held = snapshot.function("pthread_mutex_lock"), snapshot.span("mutex held")
    assert split(held)[hex(truth["mutex"])] == 2
    assert split(held, "max_ns")[hex(truth["mutex"])] >= truth["held_ns"]
    assert split(row)[hex(truth["mutex"])] == 2
    assert split(row, "max_ns")[hex(truth["mutex"])] >= truth["held_ns"]


def test_the_picker_offers_the_presets_that_fit(any_redis, terminal, executable):
    screen = terminal([executable, "attach", any_redis.pid], columns=120, rows=40)
    assert "postgresql" not in screen.wait_for("Latency by command")
