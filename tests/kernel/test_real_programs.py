"""The distribution's redis, Python and PostgreSQL, with every function probed at once."""

import contextlib
import signal
import sys
from pathlib import Path

import pytest

from harness import procfs
from harness.machine import wait_until
from harness.snapshot import outcomes
from harness.targets import SOURCES

REDIS_WORK = (
    "\n".join(
        command.format(n=n)
        for n in range(4)
        for command in (
            "SET key:{n} value-{n}",
            "APPEND key:{n} more",
            "INCRBYFLOAT sum {n}.25",
            "LPUSH list {n}",
            "SORT list DESC",
            "ZADD scores {n} player:{n}",
            "ZRANGE scores 0 -1 WITHSCORES",
            "HSET hash field:{n} {n}",
            "PFADD visitors {n}",
            "XADD stream 1-1{n} n {n}",
            "EVAL \"return {{redis.call('GET', KEYS[1]), pcall(string.rep)}}\" 1 key:{n}",
            "INCR key:{n}",
        )
    )
    + "\nDEBUG DIGEST\nFLUSHALL SYNC\n"
)

SQL_WORK = """
CREATE TEMP TABLE t (id int PRIMARY KEY, word text, amount numeric);
INSERT INTO t SELECT n, md5(n::text), n / 7.0 FROM generate_series(1, 100) n;
UPDATE t SET amount = amount * 2 WHERE id % 3 = 0;
SELECT left(a.word, 1), sum(b.amount) FROM t a JOIN t b ON a.id = b.id + 1 GROUP BY 1 ORDER BY 1;
SELECT 1 / 0;
INSERT INTO t VALUES (1, 'again', 0);
SELECT jsonb_agg(word ORDER BY id) FROM t WHERE word ~ '^a';
DROP TABLE t;
"""


def called(snapshot):
    return [row for row in snapshot["functions"] if row["calls"]]


def assert_nearly_all_timed(snapshot, at_least_functions):
    rows = called(snapshot)
    assert len(rows) >= at_least_functions
    assert sum(row["untimed"] < row["calls"] for row in rows) >= 0.95 * len(rows)


def counts_by_address(snapshot):
    """A tuned plan may leave a few calls untimed, so those count as returned."""
    return {
        (row["name"], row["address"]): (row["calls"], row["completed"] + row["untimed"])
        for row in called(snapshot)
    }


@contextlib.contextmanager
def frozen_while_idle(process):
    """Holds redis in epoll_wait, so that several sessions start or end between the same calls."""

    def freeze():
        process.signal(signal.SIGCONT)
        wait_until(lambda: procfs.status(process.pid)[0] == "S", "the server to be idle")
        process.signal(signal.SIGSTOP)
        wait_until(lambda: procfs.status(process.pid)[0] == "T", "the server to stop")
        return Path(f"/proc/{process.pid}/syscall").read_text().startswith("232 ")

    wait_until(freeze, "the server to stop in epoll_wait")
    yield
    process.signal(signal.SIGCONT)


@pytest.mark.unguarded
def test_redis_commands_match_its_own_statistics(redis, attach):
    redis.cli("DEBUG", "POPULATE", 100_000)
    session = attach(redis.pid, "*Command")
    redis.benchmark("-n", 3000, "-c", 10, "-t", "get,set,incr,lpush,sadd,hset,mset")
    for _ in range(10):
        redis.cli("KEYS", "no-such-*")
    snapshot, stats = session.stop(), redis.command_stats()

    assert len(snapshot["functions"]) > 300
    for command in ("get", "set", "incr", "lpush", "sadd", "hset", "mset", "keys"):
        row = snapshot.function(f"{command}Command")
        assert row["calls"] == stats[command]["calls"] > 0
        assert row["completed"] >= row["calls"] * 0.999
    keys_ns = snapshot.function("keysCommand")["total_ns"]
    assert abs(keys_ns / (stats["keys"]["usec"] * 1000) - 1) <= 0.02


def test_many_perf_events_are_all_removed_after_perfdash_has_ended(redis, attach):
    session = attach(redis.pid, "z*Command", env={"PERFDASH_LINKS": "perf"})
    redis.cli("ZADD", "scores", 1, "player")
    assert outcomes(session.stop().function("zaddCommand")) == {"completed": 1}
    session.stdout.drain()
    session.stderr.drain()
    assert redis.cli("ZSCORE", "scores", "player") == "1"
    wait_until(lambda: procfs.code_is_intact(redis.pid), "the code to be restored")


@pytest.mark.unguarded
def test_all_of_redis_by_both_plans(redis, attach):
    unprobed = redis.converse(REDIS_WORK)
    with frozen_while_idle(redis):
        sessions = [attach(redis.pid, "*"), attach(redis.pid, "*", "--plain-plan")]
    assert redis.converse(REDIS_WORK) == unprobed
    with frozen_while_idle(redis):
        tuned, plain = (session.stop() for session in sessions)

    assert len(tuned["functions"]) > 3000
    assert_nearly_all_timed(tuned, 400)
    assert outcomes(tuned.function("sortCommand")) == {"completed": 4}
    assert counts_by_address(tuned) == counts_by_address(plain)
    wait_until(lambda: procfs.code_is_intact(redis.pid), "the code to be restored")


@pytest.mark.unguarded
def test_all_of_python_by_both_plans(launch, attach):
    def wait_for_read():
        state = Path(f"/proc/{target.pid}")
        wait_until(lambda: len(list((state / "task").iterdir())) == 1, "its thread to end")
        wait_until(lambda: (state / "syscall").read_text().startswith("0 "), "it to read")

    target = launch(Path(sys.executable), SOURCES / "workload.py")
    unprobed = target.step()
    wait_for_read()
    sessions = [attach(target.pid, "*"), attach(target.pid, "*", "--plain-plan")]
    assert target.step() == unprobed
    wait_for_read()
    tuned, plain = (session.stop() for session in sessions)

    assert_nearly_all_timed(tuned, 200)
    assert counts_by_address(tuned) == counts_by_address(plain)
    target.finish()


def test_all_of_postgresql(postgres, spawn, attach):
    client = spawn(["sh", "-c", 'exec "$@" 2>&1', "-", *postgres.psql_command()])

    def work(end_mark):
        start = len(client.stdout.lines)
        client.send(f"{SQL_WORK}\\echo {end_mark}")
        return client.stdout.lines[start : client.stdout.find(end_mark.__eq__, start)]

    unprobed = work("first")
    session = attach(postgres.pid, "*")
    assert work("second") == unprobed
    assert postgres.sql("SELECT count(*) > 0 FROM pg_class") == "t"
    snapshot = session.stop()

    assert sum("ERROR" in line for line in unprobed) == 2
    assert len(snapshot["functions"]) > 5000
    assert_nearly_all_timed(snapshot, 1000)
    assert snapshot.function("int4div")["abandoned"] == 1


def test_all_of_a_go_program(launch, attach):
    target = launch("goroutines.go")
    session = attach(target.pid, "*")
    assert target.step("migrate 20")["sum"] == 200
    target.step("panic 5")
    assert_nearly_all_timed(session.stop(), 200)
    target.finish()


def test_all_of_a_rust_program_and_its_libraries(launch, attach):
    target = launch("panics.rs")
    unprobed = target.step()
    session = attach(target.pid, "*", "libc:*", "libgcc_s:*")
    assert target.step() == unprobed
    assert session.stop().function("_Unwind_RaiseException")["calls"] == 5
    target.finish()


def test_all_of_a_cpp_program_and_its_libraries(launch, attach):
    target = launch("unwinding.cpp")
    session = attach(target.pid, "*", "libc:*", "libstdc++:*", "libgcc_s:*")
    assert target.step() == {"caught": 5, "destroyed": 10}
    assert outcomes(session.stop().function("__cxa_throw")) == {"abandoned": 5}
    target.finish()
