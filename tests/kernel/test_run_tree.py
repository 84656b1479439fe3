"""run: every process of the command's tree has its probes before it runs, and does not notice."""

import os
import shutil
import signal

import pytest

from harness import procfs
from harness.machine import tool, wait_until
from harness.snapshot import Snapshot, outcomes

AT_START = 2  # calls of brief() before each main
MISSED = "first calls"


def run(perfdash, probe, *command, **options):
    return Snapshot(perfdash("run", probe, "-o", "-", "--", *command, **options).stdout)


def says_missed(snapshot):
    return any(MISSED in note for row in snapshot["functions"] for note in row["notes"])


@pytest.fixture
def library(build):
    return build("starter.c", flags="-DLIBRARY -shared -fPIC", name="libstarted.so")


@pytest.mark.parametrize("where", [[], ["thread"]])
@pytest.mark.parametrize("way", ["fork", "exec", "vfork", "spawn", "system"])
def test_every_way_to_start_a_process(perfdash, build, way, where):
    snapshot = run(perfdash, "brief", build("starter.c"), way, *where)
    assert snapshot.total("brief", "completed") == AT_START + (1 if way == "fork" else AT_START)
    assert not says_missed(snapshot)


@pytest.mark.guest
def test_a_short_program_that_a_thread_spawns(perfdash, build, pytestconfig):
    command = [build("starter.c"), "spawn", "thread", build("hasty.c")]
    if pytestconfig.getoption("--build-only"):
        pytest.skip("built")
    assert run(perfdash, "early", *command).total("early", "completed") == 7


@pytest.mark.parametrize(
    "compiler, flags",
    [("gcc", "-static -DSTATIC"), ("gcc", "-static-pie -DSTATIC"), ("musl-gcc", "")],
)
def test_other_kinds_of_program(perfdash, build, compiler, flags):
    snapshot = run(perfdash, "brief", build("starter.c", compiler, flags), "spawn", "thread")
    assert snapshot.total("brief", "completed") == 2 * AT_START
    assert not says_missed(snapshot)


@pytest.mark.parametrize("way, calls", [("leaf", 1), ("spawn", 2)])
def test_constructors_of_libraries(perfdash, build, library, way, calls):
    program = build("starter.c", flags=f"-Wl,--no-as-needed {library}")
    snapshot = run(perfdash, "in_library", program, way)
    assert snapshot.total("in_library", "completed") == calls
    assert not says_missed(snapshot)


@pytest.mark.parametrize("where", [[], ["thread"]])
def test_a_library_from_dlopen(perfdash, build, library, where):
    snapshot = run(perfdash, "in_library", build("starter.c"), "dlopen", *where, library)
    assert snapshot.total("in_library", "completed") == 1
    assert not says_missed(snapshot)


def test_a_library_that_could_not_be_held_has_a_note(batch, build, library):
    session = batch(
        "run", "in_library", "--", tool("env"), "--block-signal=URG", build("starter.c"), "serve",
        library,
    )
    session.send("dlopen")
    assert says_missed(session.snapshot_when(lambda now: now.functions("in_library")))


def test_a_go_program_in_a_storm_of_signals(perfdash, build):
    snapshot = run(perfdash, "brief", build("starter.go"), build("starter.c"), "leaf")
    assert snapshot.total("brief", "completed") == 10 * AT_START
    assert not says_missed(snapshot)


def test_signals_and_job_control_are_as_usual(perfdash, build):
    assert run(perfdash, "brief", build("starter.c"), "signals").total("brief") == AT_START


def test_a_set_uid_child_keeps_its_privilege(perfdash, build, public_path):
    parent = shutil.copy(build("starter.c"), public_path)
    child = shutil.copy(build("hasty.c"), public_path)
    os.chown(child, 1, 1)
    os.chmod(child, 0o4755)
    sudo = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534", "SUDO_USER": "nobody"}
    result = perfdash("run", "early", "-o", "-", "--", parent, "spawn", child, env=sudo)
    expected = 65534 if os.statvfs(public_path).f_flag & os.ST_NOSUID else 1
    assert f"euid={expected}\n" in result.stderr
    assert Snapshot(result.stdout).total("early") == 7


@pytest.mark.parametrize("flags", ["", "-static", "-DWAITS"])
def test_a_program_that_would_mind_is_not_traced(perfdash, build, flags):
    program = build("untraceable.c", flags=flags)
    snapshot = run(perfdash, "brief", "sh", "-c", f"{program} || exit 9")
    assert snapshot.total("brief") == 1
    assert says_missed(snapshot)


def test_a_program_that_accepts_every_signal_gets_none_of_ours(perfdash, build):
    assert run(perfdash, "brief", build("untraceable.c", flags="-DACCEPTS")).total("brief") == 1


def test_a_stripped_static_program_can_use_ptrace(perfdash, build):
    stripped = build("untraceable.c", flags="-static -s")
    run(perfdash, "brief", build("starter.c"), "spawn", stripped)


@pytest.mark.parametrize("sanitizer", ["address", "leak", "address -static-libasan"])
def test_leak_sanitizer_works(perfdash, build, sanitizer):
    program = build("starter.c", flags=f"-fsanitize={sanitizer}")
    environment = {**os.environ, "LSAN_OPTIONS": "detect_leaks=1"}
    snapshot = run(perfdash, "brief", "env", program, "leaf", env=environment)
    assert snapshot.total("brief") == AT_START


def test_a_debugger_in_the_tree_can_attach_to_its_parent(perfdash, build):
    script = f"{build('starter.c')} leaf; {tool('gdb')} -nx -batch -p $$ -ex 'p 6*7' -ex 'p $pc'"
    result = perfdash("run", "brief", "-q", "--", "sh", "-c", script + " || exit 9")
    assert "$2 = " in result.stdout


def test_a_program_that_cannot_get_new_code_is_not_traced(batch, build):
    session = batch("run", "work", "--", build("counter.c"))
    session.stdout.wait_for("ready")
    with open(f"/proc/{session.snapshot()['target']['pid']}/status") as status:
        assert "TracerPid:\t0\n" in status.read()


@pytest.mark.parametrize("blow", ["SIGSTOP", "SIGKILL", "tracer"])
def test_the_command_goes_on_without_us(batch, build, library, blow):
    session = batch("run", "brief", "--", build("starter.c"), "serve")
    session.send("fork")
    session.stdout.wait_for("done fork")
    if blow == "tracer":
        (tracer,) = set(procfs.children(session.pid)) - {session.snapshot()["target"]["pid"]}
        os.kill(tracer, signal.SIGKILL)
    else:
        session.signal(getattr(signal, blow))
        wait_until(lambda: procfs.status(session.pid)[0] in "TZ", "perfdash to stop")
    for way in ("spawn", "vfork", "signals", "system"):
        session.send(way)
        session.stdout.wait_for(f"done {way}")
    session.close_input()
    if blow != "SIGKILL":
        session.signal(signal.SIGCONT)
        assert says_missed(session.result())


def test_an_ignored_signal_interrupts_no_wait(batch, build):
    session = batch("run", "work", "--", build("impatient.c"))
    assert outcomes(session.result().function("work")) == {"completed": 2}
