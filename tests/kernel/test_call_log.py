"""--log, read back as SQLite would."""

import os
import signal
import subprocess

import pytest

from harness.machine import tool, wait_until
from harness.servers import NOBODY
from harness.snapshot import Snapshot


@pytest.mark.unguarded
def test_two_processes_append_whole_rows_that_sqlite_imports(launch, attach, tmp_path):
    log = tmp_path / "calls.csv"
    targets = [launch("counter.c") for _ in range(2)]
    sessions = [attach(t.pid, "work", "--log", log, "--fields", "work=state:u64") for t in targets]
    for target in targets:
        target.go(5000)
    for session in sessions:
        session.snapshot_when(lambda seen: seen.function("work")["completed"] == 5000)
        assert session.stop()["lost"]["log_records"] == 0

    question = """select count(*), count(distinct id), count(distinct pid), sum(fields = 'state=1')
        from calls where name = 'work' and kind = 'call' and caller = 'main'
        and julianday(time) and cast(total_ns as integer) > 0"""
    command = [tool("sqlite3"), ":memory:", f".import --csv {log} calls", question]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("10000|10000|2|2\n", "")
    assert len(log.read_text().splitlines()) == 10001


def test_the_log_belongs_to_the_user_of_sudo(launch, attach, tmp_path):
    log = tmp_path / "calls.csv"
    sudo = {"SUDO_UID": str(NOBODY["user"]), "SUDO_GID": str(NOBODY["group"])}
    attach(launch("counter.c").pid, "work", "--log", log, env=sudo).stop()
    assert (log.stat().st_uid, log.stat().st_mode & 0o777) == (NOBODY["user"], 0o600)


def test_a_log_without_the_last_column_goes_on_without_it(launch, attach, tmp_path):
    target, log = launch("counter.c"), tmp_path / "calls.csv"
    header = "id,time,pid,tid,thread,category,name,kind,step,caller,caller_module,step_ns,total_ns"
    log.write_text(header + ",fields\n")
    session = attach(target.pid, "work", "--log", log)
    target.go(5)
    session.snapshot_when(lambda seen: seen.function("work")["completed"] == 5)
    session.stop()
    assert [line.count(",") for line in log.read_text().splitlines()] == [13] * 6


def test_other_columns_and_a_full_disk_are_refused(launch, perfdash, tmp_path):
    pid = launch("counter.c").pid
    other = tmp_path / "budget.csv"
    other.write_text("id,time,amount\n1,2,3\n")
    assert "other columns" in perfdash("attach", pid, "work", "--log", other, status=2).stderr
    assert other.read_text() == "id,time,amount\n1,2,3\n"
    assert "No space" in perfdash("attach", pid, "work", "--log", "/dev/full", status=1).stderr


def test_rotation_in_another_users_folder(launch, attach, tmp_path):
    target, folder = launch("counter.c"), tmp_path / "logs"
    folder.mkdir()
    os.chown(folder, NOBODY["user"], NOBODY["group"])
    log, old = folder / "calls.csv", folder / "calls.csv.1"
    session = attach(target.pid, "work", "--log", log)

    def call(count, path, rows):
        target.step(str(count))
        wait_until(lambda: path.exists() and path.read_text().count("\n") == rows + 1, "the rows")

    log.unlink()
    call(3, log, 3)
    log.rename(old)
    log.touch()
    os.chown(log, NOBODY["user"], NOBODY["group"])
    call(4, old, 7)
    old.unlink()
    target.step("5")
    session.stderr.wait_for("another user's file has taken its place")
    session.snapshot_when(lambda seen: seen["lost"]["log_records"] == 5)
    assert log.read_text() == ""

    log.unlink()
    call(6, log, 6)
    session.signal(signal.SIGTERM)
    assert session.wait() == 1
    assert Snapshot(session.output.read_text())["lost"]["log_records"] == 5
