"""Probes that cannot be in a process, or must not be: it survives, and its rows say why."""

import os
import shutil
import subprocess
import time

import pytest

from harness import machine, procfs
from harness.snapshot import outcomes

MOVED = "has moved this code out of its file"
DEBUGGER = "make way for a debugger"
PADDED = "-DPADDED -fno-toplevel-reorder"


def notes(snapshot, name="work"):
    return " ".join(snapshot.function(name)["notes"])


def wait_for_note(session, text, name="work"):
    snapshot = session.snapshot_when(lambda snapshot: text in notes(snapshot, name), text)
    assert "no calls seen" not in notes(snapshot, name)
    return snapshot


def assert_no_alarm(session, folder):
    """The session has `--stuck 100ms --on-stuck 'touch alarm'`."""
    time.sleep(0.8)
    assert not any(call["stuck"] for call in session.snapshot()["open_calls"])
    assert not (folder / "alarm").exists()


WATCHDOG = ("--stuck", "100ms", "--on-stuck", "touch alarm")


# Programs that copy their code


@pytest.mark.parametrize(
    "compiler, flags",
    [("gcc", flags) for flags in ("", "-O0", "-Os", "-static", "-fno-plt")]
    + [("clang", "-no-pie")],
)
def test_a_program_that_moves_its_code_after_attach_survives(launch, attach, compiler, flags):
    target = launch("mover.c", compiler=compiler, flags=f"-DMOVES {flags}")
    session = attach(target.pid, "work", "getppid")
    wait_for_note(session, "replaces its code with a copy")
    target.step("move")
    wait_for_note(session, MOVED)
    target.step("work")
    if flags != "-static":
        assert outcomes(session.snapshot().function("getppid")) == {"completed": 10}
    target.finish()


def test_a_program_that_moves_its_code_survives_run(build, batch):
    session = batch("run", "work", "--", build("mover.c", flags="-DMOVES"))
    session.send("move\nwork")
    session.close_input()
    assert "calls are not counted" in notes(session.result())


def test_moved_code_raises_no_alarm(launch, attach, tmp_path):
    target = launch("mover.c", flags="-DMOVES")
    target.step("move")
    target.step("hang")
    session = attach(target.pid, "work", *WATCHDOG)
    assert MOVED in notes(session.snapshot())
    assert_no_alarm(session, tmp_path)


@pytest.mark.parametrize(
    "library, variables, cause",
    [("liblppreload.so", {}, "iodlr"), ("libhugetlbfs.so", {"HUGETLB_ELFMAP": "R"}, "hugetlbfs")],
)
def test_a_preloaded_mover_survives(build, launch, attach, library, variables, cause):
    preload = build("mover_preload.c", flags="-shared -fPIC", name=library)
    environment = {**os.environ, **variables, "LD_PRELOAD": str(preload)}
    target = launch("mover.c", flags=PADDED, env=environment)
    session = attach(target.pid, "work")
    wait_for_note(session, cause)
    target.step()
    target.step("work")
    wait_for_note(session, MOVED)
    assert MOVED in notes(attach(target.pid, "work").stop())
    target.finish()


def test_a_mover_in_an_unknown_library_survives(build, batch):
    preload = build("mover_preload.c", flags="-shared -fPIC", name="libhomemade.so")
    program = build("mover.c", flags=PADDED)
    session = batch("run", "--wait", "work", "--", "env", f"LD_PRELOAD={preload}", program)
    session.send("\nwork")
    session.close_input()
    assert "calls are not counted" in notes(session.result())


def test_a_mover_that_has_not_acted_is_probed_after_its_start(build, batch):
    command = ["env", "HUGETLB_ELFMAP=R", build("mover.c")]
    session = batch("run", "work", "--", *command)
    session.stdout.wait_for("ready")
    wait_for_note(session, "were kept out")
    session.send("work")
    session.close_input()
    assert outcomes(session.result().function("work")) == {"completed": 10}


def test_a_program_hugified_by_bolt_survives(build, batch, tmp_path):
    bolt = os.path.realpath(machine.tool("llvm-bolt-16"))
    plain = build("mover.c", flags="-no-pie -Wl,--emit-relocs")
    subprocess.run([bolt, plain, "-hugify", "-o", tmp_path / "hugified"], check=True)
    session = batch("run", "work", "--", tmp_path / "hugified")
    session.stdout.wait_for("ready")
    # Whether it copies its code or only advises the kernel depends on the machine.
    moved = MOVED in notes(session.snapshot_when(lambda seen: "BOLT" not in notes(seen)))
    session.send("work")
    session.close_input()
    snapshot = session.result()
    assert snapshot.total("work") == (0 if moved or MOVED in notes(snapshot) else 10)


SCRIPT = "for (let i = 0; i < 10; i++) fs.accessSync('/'); console.log('did', [1].map(x => x))"


@pytest.mark.parametrize(
    "prefix, options",
    [
        ([], ["--use-largepages=on"]),
        (["env", "NODE_OPTIONS=--use-largepages=silent"], []),
        (["sh", "-c", '"$@"; exit $?', "sh"], ["--use_largepages", "on"]),
    ],
)
def test_node_survives_its_move_to_huge_pages(batch, prefix, options):
    command = [*prefix, machine.tool("node"), *options, "-e", SCRIPT]
    session = batch("run", "uv_fs_access", "--", *command)
    snapshot = session.result()
    assert "did [ 1 ]" in session.stdout.drain()
    assert snapshot.total("uv_fs_access") >= 10 or "not counted" in notes(snapshot, "uv_fs_access")


def test_plain_node_is_counted(batch):
    session = batch("run", "uv_fs_access", "--", machine.tool("node"), "-e", SCRIPT)
    assert outcomes(session.result().function("uv_fs_access")) == {"completed": 10}


def test_node_survives_copying_its_builtins(perfdash, batch, tmp_path):
    """V8 maps them from its file again if it can find that, and copies them if not."""
    node = shutil.copy(machine.tool("node"), tmp_path)
    listed = perfdash("list", node, "Builtins_ArrayMap", status=None)
    machine.require("Builtins_ArrayMap" in listed.stdout, "needs a node with V8's symbols")
    with open(node, "rb") as file:
        os.unlink(node)
        deleted = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        session = batch("run", "Builtins_ArrayMap", "--", deleted, "-e", SCRIPT)
        snapshot = session.result()
    assert "did [ 1 ]" in session.stdout.drain()
    assert "V8 runs a copy" in notes(snapshot, "Builtins_ArrayMap")


# overlayfs


@pytest.fixture
def overlay(build, tmp_path):
    """overlay(lower) mounts one, with that spelling of its lower layer. Gives the target in it."""
    for name in ("lower layer/bin", "upper", "work", "merged"):
        (tmp_path / name).mkdir(parents=True)
    shutil.copy(build("mover.c"), tmp_path / "lower layer/bin")

    def mount(lower=tmp_path / "lower layer", more=""):
        options = f"lowerdir={lower},upperdir=upper,workdir=work{more}"
        command = ["mount", "-t", "overlay", "-o", options, "overlay", "merged"]
        machine.require(subprocess.run(command, cwd=tmp_path).returncode == 0, "needs overlayfs")
        return tmp_path / "merged/bin/mover"

    yield mount
    subprocess.run(["umount", "--lazy", tmp_path / "merged"])


def change_mode(path):
    path.chmod(0o750)


def upgrade(path):
    """As dpkg does: the link for its backup is what copies the file up."""
    os.link(path, f"{path}.old")
    shutil.copy("/bin/true", f"{path}.new")
    os.rename(f"{path}.new", path)
    os.unlink(f"{path}.old")


@pytest.mark.parametrize(
    "change, options", [(change_mode, ""), (change_mode, ",metacopy=on"), (upgrade, "")]
)
def test_a_file_that_was_copied_up_is_counted(overlay, launch, attach, change, options):
    path = overlay(more=options)
    target = launch(path)
    change(path)
    session = attach(target.pid, "work")
    target.step("work")
    assert outcomes(session.stop().function("work")) == {"completed": 10}
    machine.wait_until(lambda: change is upgrade or procfs.code_is_intact(target.pid), "no probes")
    target.finish()


def test_a_lower_file_out_of_reach_is_named_and_raises_no_alarm(overlay, launch, attach, tmp_path):
    path = overlay("lower layer")
    target = launch(path)
    change_mode(path)
    target.step("hang")
    session = attach(target.pid, "work", *WATCHDOG)
    wait_for_note(session, "overlayfs has copied the file up")
    assert_no_alarm(session, tmp_path)


# Debuggers


def debug(spawn, target):
    """gdb with a breakpoint on every instruction of work(), as early as it can set them."""
    script = (
        "python [gdb.Breakpoint('*%d' % each['addr']) for each in gdb.selected_frame()"
        ".architecture().disassemble(int(gdb.parse_and_eval('(long)work')), count=20)]"
    )
    gdb = spawn(
        [machine.tool("gdb"), "-nx", "-q", "-iex", "set breakpoint always-inserted on"]
        + ["-p", target.pid, "-ex", "break *work", "-ex", script, "-ex", "echo set\\n"]
    )
    gdb.stdout.find(lambda line: line == "set")
    return gdb


def leave(gdb):
    gdb.send("detach\nquit")
    assert gdb.wait() == 0


@pytest.mark.parametrize("first", ["perfdash", "gdb"])
def test_a_target_under_gdb_survives(launch, attach, spawn, first):
    target = launch("mover.c")
    gdb = debug(spawn, target) if first == "gdb" else None
    session = attach(target.pid, "work")
    gdb = gdb or debug(spawn, target)
    assert DEBUGGER in notes(session.stop())
    assert not procfs.code_is_intact(target.pid), "gdb has lost its breakpoints"
    leave(gdb)
    assert procfs.code_is_intact(target.pid)
    target.step("work")
    target.finish()


def test_probes_come_back_after_a_debugger(launch, attach, spawn):
    target = launch("mover.c")
    session = attach(target.pid, "work")
    target.step("hang")
    leave(debug(spawn, target))
    machine.wait_until(lambda: not procfs.code_is_intact(target.pid), "the probes")
    assert [call["function"] for call in session.snapshot()["open_calls"]] == ["work"]
    target.step()
    target.step("work")
    assert outcomes(session.stop().function("work")) == {"completed": 10, "untimed": 1}
    target.finish()


def test_a_debugged_process_raises_no_alarm(launch, attach, spawn, tmp_path):
    target = launch("mover.c")
    target.step("hang")
    debug(spawn, target)
    assert_no_alarm(attach(target.pid, "work", *WATCHDOG), tmp_path)


def test_a_debugged_process_beside_a_probed_one_raises_no_alarm(launch, attach, spawn, tmp_path):
    target = launch("mover.c")
    target.step("fork")
    target.step("hang")
    debug(spawn, target).send("continue")
    machine.wait_until(lambda: procfs.status(target.pid)[0] == "S", "the target to run on")
    assert_no_alarm(attach(target.pid, "work", *WATCHDOG), tmp_path)


def test_strace_is_no_debugger(launch, attach, spawn):
    target = launch("mover.c")
    spawn([machine.tool("strace"), "-p", target.pid]).stderr.wait_for("attached")
    session = attach(target.pid, "work")
    target.step("work")
    assert outcomes(session.stop().function("work")) == {"completed": 10}
