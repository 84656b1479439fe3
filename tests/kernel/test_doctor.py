"""`perfdash doctor` agrees with what perfdash can really do, and its remedies work."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.machine import IN_GUEST, tool
from harness.servers import NOBODY
from harness.snapshot import Snapshot


def verdicts(result):
    lines = re.findall(r"^(ok|warn|FAIL|-) +(\S+(?: \S+)?)  ", result.stdout, re.MULTILINE)
    return {subject: verdict for verdict, subject in lines}


@pytest.mark.short
def test_root_can_probe_a_process_and_leaves_it_unharmed(launch, perfdash):
    target = launch("counter.c")
    before = target.step()
    found = verdicts(perfdash("doctor", target.pid))
    for subject in (
        "privileges",
        "BTF",
        "lockdown",
        "verifier",
        "uprobes",
        "probe cost",
        "process",
        "probes",
    ):
        assert found[subject] == "ok"
    assert target.step() == before


def test_forced_perf_events_work_and_are_pointed_out(perfdash):
    result = perfdash("doctor", env={**os.environ, "PERFDASH_LINKS": "perf"})
    assert (verdicts(result)["uprobes"], verdicts(result)["links"]) == ("ok", "warn")
    assert "Unset PERFDASH_LINKS" in result.stdout


@pytest.mark.guest
def test_the_setcap_line_that_a_user_is_given_works(launch, perfdash, executable, public_path):
    target = launch("counter.c")
    copy = shutil.copy(executable, public_path / "perf dash")
    # No other user of this machine may get at the capabilities.
    os.chown(copy, 0, NOBODY["group"])
    os.chmod(copy, 0o750)
    as_nobody = {"executable": copy, "cwd": public_path, **NOBODY}
    refused = perfdash("doctor", target.pid, status=1, **as_nobody)
    found = verdicts(refused)
    assert (found["privileges"], found["uprobes"], found["process"]) == ("FAIL", "-", "FAIL")
    assert "sudo perfdash" in refused.stdout

    words = shlex.split(re.search(r"^ +sudo setcap (.*)", refused.stdout, re.MULTILINE)[1])
    subprocess.run([tool("setcap"), *words], check=True)
    found = verdicts(perfdash("doctor", target.pid, **as_nobody))
    assert (found["privileges"], found["process"], found["probes"]) == ("ok", "ok", "ok")


@pytest.fixture
def debians_paranoia(pytestconfig):
    """The setting is the whole machine's, so only a guest's is changed."""
    if pytestconfig.getoption("--build-only"):
        yield
        return
    setting = Path("/proc/sys/kernel/perf_event_paranoid")
    before = setting.read_text()
    if IN_GUEST:
        setting.write_text("3")
    yield
    if IN_GUEST:
        setting.write_text(before)


@pytest.mark.guest
def test_the_capabilities_that_doctor_accepts_are_enough(
    debians_paranoia, build, launch, perfdash, executable, public_path
):
    program = shutil.copy(build("hasty.c"), public_path)
    launch("counter.c")
    copy = shutil.copy(executable, public_path)
    os.chown(copy, 0, NOBODY["group"])
    os.chmod(copy, 0o750)
    as_nobody = {"executable": copy, "cwd": public_path, **NOBODY}
    advice = perfdash("doctor", status=1, **as_nobody).stdout
    listed = re.search(r"sudo setcap (\S+)=ep", advice)[1]

    subprocess.run([tool("setcap"), f"{listed}=ep", copy], check=True)
    found = verdicts(perfdash("doctor", **as_nobody))
    assert (found["privileges"], found["sampling"]) == ("ok", "ok")
    result = perfdash("run", "libc:getppid", "-o", "-", "--", program, **as_nobody)
    assert Snapshot(result.stdout).total("getppid") == 7 and "missed" not in result.stderr

    assert "cap_sys_admin" in listed or not IN_GUEST
    if "cap_sys_admin" in listed:
        fewer = listed.replace(",cap_sys_admin", "")
        subprocess.run([tool("setcap"), f"{fewer}=ep", copy], check=True)
        result = perfdash("doctor", status=None, **as_nobody)
        found = verdicts(result)
        assert found["privileges"] != "ok" and "without cap_sys_admin" in result.stdout
        assert (found["sampling"], found["uprobes"]) != ("ok", "ok")


def test_root_without_capabilities_is_not_told_to_use_sudo(executable, perfdash):
    confined = ("--bounding-set=-bpf,-perfmon,-sys_admin", "--inh-caps=-all", executable, "doctor")
    result = perfdash(*confined, executable=tool("setpriv"), status=1)
    assert "without cap_bpf,cap_perfmon" in result.stdout
    assert "sudo" not in result.stdout


def test_a_stripped_target_is_a_warning(launch, perfdash):
    target = launch("counter.c", flags="-s")
    assert verdicts(perfdash("doctor", target.pid))["symbols"] == "warn"
