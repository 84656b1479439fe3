"""The jvm preset, against the log of a real JVM."""

import re
from collections import Counter
from pathlib import Path

import pytest

from harness.machine import tool
from harness.targets import SOURCES


def test_pauses_match_the_jvms_own_log(launch, attach, tmp_path):
    log = tmp_path / "jvm.log"
    # Without its own timer, the JVM has safepoints only while the test makes it work.
    quiet = ["-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0", "-Xint"]
    options = ["-XX:+UseG1GC", "-Xms128m", "-Xmn16m", f"-Xlog:gc,safepoint:{log}", *quiet]
    target = launch(Path(tool("java")), *options, "-XX:-UsePerfData", SOURCES / "Garbage.java")
    session = attach(target.pid, "--preset=jvm")
    start = len(log.read_text())
    target.step("collect")
    snapshot = session.snapshot_when(lambda now: not now["open_calls"])
    logged = log.read_text()[start:]

    kinds = Counter("1" if kind == "Full" else "0" for kind in re.findall(r"Pause (\w+)", logged))
    assert kinds["1"] == 3 and kinds["0"] > 3
    assert {part["value"]: part["completed"] for part in snapshot.span("collection")["by"]} == kinds
    safepoints = re.findall(r'Safepoint "(\w+)".* Total: (\d+) ns', logged)
    row = snapshot.span("safepoint")
    assert row["completed"] == len(safepoints)
    assert row["total_ns"] == pytest.approx(sum(int(ns) for _, ns in safepoints), rel=0.5)
    operations = {part["value"]: part["completed"] for part in snapshot.span("VM operation")["by"]}
    assert Counter(name for name, _ in safepoints).items() <= operations.items()
