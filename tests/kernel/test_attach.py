"""attach in batch mode: its targets, its options, its ends and what it saves."""

import csv
import json
import os
import shutil
import signal
import subprocess
import urllib.request
from pathlib import Path

import pytest

from harness.machine import TIMEOUT_S, wait_until
from harness.snapshot import Snapshot, outcomes


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, None])
def test_every_end_saves(launch, attach, number):
    target = launch("counter.c")
    session = attach(target.pid, "work")
    target.step("7")
    session.signal(number) if number else target.finish()
    snapshot = session.result()
    assert snapshot.function("work")["calls"] == 7
    assert snapshot["target"]["state"] == ("running" if number else "exited")
    assert session.stderr.drain().count("perfdash: attached") == 1
    assert "work" in session.stdout.drain()


def test_stdout_carries_only_the_snapshot(launch, perfdash):
    target = launch("counter.c")
    result = perfdash("attach", "-i", "20ms", target.pid, "-o", "-", "work", "-d", "0.1")
    assert Snapshot(result.stdout).function("work")["calls"] == 0


def test_json_lines_add_up(launch, attach):
    target = launch("counter.c")
    session = attach(target.pid, "work", "--json", "-i", "20ms")
    target.step("5")
    session.stdout.wait_for("work")
    target.step("6")
    session.stop()
    lines = [json.loads(line) for line in session.stdout.drain().splitlines()]
    assert sum(row["calls"] for line in lines for row in line["functions"]) == 11


@pytest.mark.parametrize("reader", ["leaves", "pauses"])
def test_a_reader_of_stdout_costs_no_data(launch, executable, tmp_path, reader):
    target = launch("counter.c")
    reading, writing = os.pipe2(os.O_NONBLOCK)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(writing, b"x" * 4096)
    os.set_blocking(writing, True)
    command = [executable, "attach", str(target.pid), "work", "-i", "10ms", "-o", tmp_path / "a"]
    with subprocess.Popen(command, stdout=writing, stderr=subprocess.PIPE) as process:
        try:
            assert b"attached" in process.stderr.readline()
            target.step("3")
            if reader == "pauses":
                process.terminate()
                wait_until((tmp_path / "a").exists, "the snapshot")
        finally:
            os.close(reading)
            os.close(writing)
        assert process.wait(TIMEOUT_S) == 0
    assert Snapshot((tmp_path / "a").read_text()).function("work")["calls"] == 3


def test_targets_by_name_thread_and_list(launch, attach, build, tmp_path):
    name = f"service-{os.getpid()}"
    family = launch(Path(shutil.copy(build("service.c"), tmp_path / name)))
    family.step("fork")
    family.step("hang 1")
    assert attach(name, "respond").stop()["target"]["pid"] == family.pid

    thread = (set(os.listdir(f"/proc/{family.pid}/task")) - {str(family.pid)}).pop()
    other = launch("service.c")
    session = attach(f"{thread},{other.pid}", "respond")
    family.step("slow 2")
    other.step("slow 3")
    assert session.stop().total("respond") == 5


def test_one_probe_that_matches_nothing_is_an_error(launch, perfdash):
    target = launch("counter.c")
    message = perfdash("attach", target.pid, "work", "never_caled", status=1).stderr
    assert "never_called" in message and "attached" not in message
    message = perfdash("attach", target.pid, "work", "later", "--wait", "-d50ms", status=1).stderr
    assert "attached" in message and "nothing ever matched 'later'" in message


def test_a_bad_output_is_reported_before_attaching(launch, perfdash, tmp_path):
    target = launch("counter.c")
    message = perfdash("attach", target.pid, "work", "-o", tmp_path / "no" / "a", status=1).stderr
    assert "cannot write" in message and "attached" not in message


def test_a_failed_save_keeps_the_data(launch, attach, tmp_path):
    target = launch("counter.c")
    folder = tmp_path / "short-lived"
    folder.mkdir()
    session = attach(target.pid, "work", "-o", folder / "a.json")
    target.step("4")
    folder.rmdir()
    session.signal(signal.SIGUSR1)
    session.stderr.wait_for("the figures are kept")
    session.signal(signal.SIGINT)
    assert session.wait() == 1
    (rescued,) = tmp_path.glob("perfdash-counter-*.json")
    assert f"is in {rescued} instead" in session.stderr.drain()
    assert Snapshot(rescued.read_text()).function("work")["calls"] == 4


def test_under_sudo_files_are_the_callers(launch, attach):
    sudo = {"SUDO_UID": "65534", "SUDO_GID": "65534"}
    session = attach(launch("counter.c").pid, "work", env=sudo)
    session.stop()
    status = session.output.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (65534, 65534, 0o600)


def test_no_probe_means_the_busiest(launch, attach):
    target = launch("service.c")
    target.step("hang 3")
    assert attach(target.pid).stop().functions("stall")
    assert len(attach(target.pid, "--auto=2").stop()["functions"]) == 2


def test_fields_splits_and_categories(launch, attach):
    target = launch("service.c")
    fields = "store=_,data:str(size),size:u64,owner:str->8,room:u32@arg3->16,return:i32"
    session = attach(target.pid, "--by=store=return", "--fields", fields, "--category=disk=store")
    target.step("store 9")
    row = session.stop().function("store")
    assert row["category"] == "disk"
    assert {str(part["value"]): part["calls"] for part in row["by"]} == {"0": 6, "-1": 3}
    captured = row["slowest"][0]["fields"]
    assert captured.pop("return") in (0, -1)
    assert captured == {"data": "payload", "size": 7, "owner": "ann", "room": 512}


JOB_PRESET = """
[span job]
points = job_begin .. job_end%return
cancel = job_fail
key = id

[probes]
probe = job_begin, job_end, job_fail
fields = id:i64
span-only = yes
"""


@pytest.mark.parametrize("source", ["options", "preset"])
def test_a_span_across_threads(launch, attach, tmp_path, source):
    (tmp_path / "job.ini").write_text(JOB_PRESET)
    options = ["--span-key=job=id", "--span=job=job_begin..job_end%return"]
    options += ["--span-cancel=job=job_fail"]
    options += [f"--fields=job_{point}=id:i64" for point in ("begin", "end", "fail")]
    target = launch("service.c")
    session = attach(target.pid, *(options if source == "options" else ["--preset", "job.ini"]))
    target.step("jobs 20")
    snapshot = session.stop()
    assert outcomes(snapshot.span("job")) == {"completed": 16, "abandoned": 4}
    assert snapshot["functions"] == []


def test_log_and_metrics(launch, attach, tmp_path):
    target = launch("service.c")
    session = attach(target.pid, "respond", "job_*", "--log=calls.csv", "--log-above=2ms",
                     "--listen=0", "-i", "20ms")  # fmt: skip
    target.step("slow 4")
    url = session.stderr.wait_for("metrics are at").split()[-1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    wait_until(lambda: b'"respond"' in opener.open(url).read(), "the metrics")
    session.stop()
    with open(tmp_path / "calls.csv", encoding="utf-8-sig") as log:
        assert [row["name"] for row in csv.DictReader(log)] == ["respond"] * 4


def test_the_demo_ends_with_its_program(perfdash):
    snapshot = Snapshot(perfdash("demo", "-d", "0.5", "-o", "-").stdout)
    assert sum(row["completed"] for row in snapshot["functions"]) > 0
    assert not Path(f"/proc/{snapshot['target']['pid']}").exists()
