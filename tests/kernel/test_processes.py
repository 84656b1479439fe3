"""Which processes are probed: those named and their descendants, as they come and go."""

import os
import shutil

import pytest

from harness import procfs
from harness.machine import wait_until
from harness.snapshot import outcomes
from harness.truth import assert_followed

both_link_methods = pytest.mark.parametrize(
    "env", [{}, {"PERFDASH_LINKS": "perf"}], ids=["default", "perf"]
)


def assert_work_is_followed(session, target):
    assert_followed(session, "work", lambda: target.step("work"))


@pytest.mark.guest
def test_several_pids_are_probed_until_the_last_exits(launch, attach):
    first, second, third = launch("counter.c"), launch("counter.c"), launch("family.c")
    session = attach(f"{first.pid},{second.pid},{third.pid}", "work")
    first.step("3")
    first.finish()
    second.step("7")
    third.step("work")
    assert session.snapshot()["target"]["state"] == "running"
    second.finish()
    third.finish()
    assert session.result().total("work", "completed") == 110


@pytest.mark.guest
def test_children_from_before_attach_are_exact(launch, attach):
    target = launch("family.c")
    target.step("fork")
    target.step("fork")
    session = attach(target.pid, "work")
    for command in ("work", "back", "work", "back", "work"):
        target.step(command)
    assert outcomes(session.stop().function("work")) == {"completed": 300}


@pytest.mark.short
def test_children_from_after_attach_are_followed_with_a_note(launch, attach):
    target = launch("family.c")
    session = attach(target.pid, "work")
    for command in ("fork", "fork", "back", "back"):
        target.step(command)
        assert_work_is_followed(session, target)
    snapshot = session.stop()
    notes = snapshot["notes"] + snapshot.function("work")["notes"]
    assert any("first calls" in note for note in notes)


@both_link_methods
def test_no_children(launch, attach, env):
    target = launch("family.c")
    target.step("fork")
    session = attach(target.pid, "work", "--no-children", env=env)
    for command in ("work", "back", "work", "fork", "work", "back"):
        target.step(command)
    assert outcomes(session.stop().function("work")) == {"completed": 100}


@pytest.mark.guest
@both_link_methods
@pytest.mark.parametrize("command", ["exec", "thread-exec"])
def test_exec_is_followed(build, launch, attach, command, env):
    target = launch("family.c", build("counter.c"))
    session = attach(target.pid, "work", env=env)
    target.step(command)
    assert_work_is_followed(session, target)
    assert session.stop().total("work", "in_flight") == 0


@pytest.mark.guest
@pytest.mark.parametrize("command", ["exec", "thread-exec"])
def test_exec_of_the_same_program_counts_calls_once(launch, attach, command):
    target = launch("family.c")
    session = attach(target.pid, "work")
    target.step(command)
    assert_work_is_followed(session, target)


@pytest.mark.guest
@both_link_methods
@pytest.mark.parametrize("moment", ["before", "after"])
def test_the_main_thread_exits_around_attach(launch, attach, moment, env):
    def end_main_thread():
        target.step("main-exit")
        wait_until(lambda: procfs.status(target.pid)[0] == "Z", "the main thread to exit")

    target = launch("family.c")
    if moment == "before":
        end_main_thread()
    session = attach(target.pid, "work", env=env)
    if moment == "after":
        end_main_thread()
    assert_work_is_followed(session, target)
    target.finish()
    assert session.result()["target"]["state"] == "exited"


@both_link_methods
def test_a_hundred_forks_a_second_leak_nothing(launch, attach, env):
    target = launch("family.c")
    session = attach(target.pid, "work", env=env)
    target.step("fork")
    assert_work_is_followed(session, target)
    files_with_one_child = procfs.open_files(session.pid)
    target.step("back")

    target.go("churn 150")
    while session.snapshot().total("work") == 0:
        continue
    target.wait_ready()
    wait_until(lambda: procfs.open_files(session.pid) < files_with_one_child, "links to be closed")
    target.step("fork")
    assert_work_is_followed(session, target)
    assert session.stop().total("work", "in_flight") == 0


@pytest.mark.guest
def test_a_reused_pid_is_a_stranger(build, launch, attach):
    with_pid = build("with_pid.c")
    staying, leaving = launch("counter.c"), launch("counter.c")
    session = attach(f"{staying.pid},{leaving.pid}", "work")
    leaving.step("3")
    leaving.finish()
    stranger = launch("counter.c", prefix=[with_pid, leaving.pid])
    assert procfs.children(stranger.pid) == [leaving.pid]
    stranger.step()
    session.snapshot()
    assert procfs.code_is_intact(leaving.pid)
    stranger.step()
    staying.finish()
    assert outcomes(session.result().function("work")) == {"completed": 3}


NEW_NAMESPACES = ["unshare", "--mount", "--pid", "--fork", "--mount-proc"]


@pytest.mark.guest
def test_a_target_in_its_own_namespaces(build, launch, attach, tmp_path):
    real, decoy = build("counter.c"), tmp_path / "server"
    shutil.copy(build("family.c"), decoy)
    covered = ["sh", "-c", 'mount --bind "$0" "$1" && exec "$1"', real]
    container = launch(decoy, prefix=[*NEW_NAMESPACES, *covered])
    (pid,) = procfs.children(container.pid)
    session = attach(pid, "work")
    container.step()
    snapshot = session.stop()
    assert outcomes(snapshot.function("work")) == {"completed": 100}
    assert snapshot["target"]["pid"] == snapshot.function("work")["slowest"][0]["pid"] == pid


@pytest.mark.guest
@both_link_methods
def test_perfdash_in_a_pid_namespace(launch, attach, env):
    target = launch("family.c", prefix=NEW_NAMESPACES)
    (outside_pid,) = procfs.children(target.pid)
    inside = ["nsenter", "--target", outside_pid, "--pid", "--mount", "--root"]
    session = attach(1, "work", env=env, prefix=inside)
    (perfdash_pid,) = procfs.children(session.pid)
    session.signal = lambda number: os.kill(perfdash_pid, number)

    target.step("work")
    row = session.snapshot().function("work")
    assert outcomes(row) == {"completed": 100}
    assert {(call["pid"], call["tid"]) for call in row["slowest"]} == {(1, 1)}

    child = target.step("fork")["pid"]
    assert_work_is_followed(session, target)
    assert {thread["pid"] for thread in session.stop()["threads"]} == {1, child}
