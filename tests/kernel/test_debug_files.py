"""Probing by debug information that is split, compressed or on a debuginfod server."""

import os
import shutil
import signal

import pytest

from harness.debug_builds import build_units, call
from harness.machine import tool, wait_until
from harness.perfdash import run
from harness.process import Process
from harness.targets import SOURCES

PORT = 8002


@pytest.mark.parametrize("form", ["dwo", "dwp", "zstd"])
def test_inlined_calls_are_counted_whatever_the_form(launch, attach, tmp_path, form):
    target = launch(build_units(tmp_path, form))
    session = attach(target.pid, "shop::Till::ring")
    target.step()
    row = session.stop().function("shop::Till::ring")
    assert row["calls"] == 30 and row["file"].endswith("units.cpp")


def test_fortran_procedures_go_by_their_names_in_the_source(batch, tmp_path):
    call(["gfortran", "-g", SOURCES / "solver.f90", "-o", "fortran"], tmp_path)
    snapshot = batch("run", "work", "step", "--", tmp_path / "fortran").result()
    calls = {row["name"]: row["calls"] for row in snapshot["functions"]}
    assert calls == {"__solver_MOD_work": 10, "step_": 5}
    assert "__solver_MOD_work" in run("list", tmp_path / "fortran", "solver::w*").stdout


class Debuginfod(Process):
    """It cannot be told where to listen, so it gets a network of its own with only a loopback."""

    def __init__(self, folder, programs):
        served = folder / "served"
        served.mkdir()
        for program in programs:
            call(["objcopy", "--only-keep-debug", program, served / program.name], folder)
        script = f'{tool("busybox")} ip link set lo up && echo apart && exec "$@"'
        server = [tool("debuginfod"),  "-F", "-p", PORT, "-d", folder / "index", served]
        super().__init__([tool("unshare"), "--net", "sh", "-c", script, "sh", *server])
        self.stdout.wait_for("apart")
        self.prefix = [tool("nsenter"), f"--net=/proc/{self.pid}/ns/net"]
        self.env = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{PORT}",
            "DEBUGINFOD_CACHE_PATH": str(folder / "cache"),
            "no_proxy": "127.0.0.1",
        }
        done = f'found_debuginfo_total{{source="files"}} {len(programs)}\n'
        wait_until(lambda: done in self.metrics(), "its scan")

    def run(self, *command, status=0):
        options = {"executable": self.prefix[0], "env": {**os.environ, **self.env}}
        return run(*self.prefix[1:], *command, status=status, **options)

    def metrics(self):
        url = f"http://127.0.0.1:{PORT}/metrics"
        return self.run(tool("busybox"), "wget", "-qO-", "-Yoff", url, status=None).stdout


def stripped_copy(program, folder):
    folder.mkdir(exist_ok=True)
    copy = folder / program.name
    shutil.copy(program, copy)
    call(["strip", copy], folder)
    return copy


def test_nothing_is_downloaded_unless_asked_and_then_only_once(executable, own, build, tmp_path):
    program = build("symbols.c")
    server = own(Debuginfod(tmp_path, [program]))
    stripped = stripped_copy(program, tmp_path)
    assert "--debuginfod" in server.run(executable, "list", stripped, "local_work", status=1).stderr
    assert not (tmp_path / "cache").exists()

    first = server.run(executable, "list", stripped, "local_work", "--debuginfod")
    assert "local_work" in first.stdout and "downloading the debug file of symbols" in first.stderr
    assert server.run(executable, "list", stripped, "local_work", status=1)

    server.signal(signal.SIGSTOP)
    again = server.run(executable, "list", stripped, "local_work", "--debuginfod")
    assert (again.stdout, again.stderr) == (first.stdout, "")


def test_a_server_that_cannot_be_reached_is_named(executable, own, build, tmp_path):
    program = build("symbols.c")
    server = own(Debuginfod(tmp_path, [program]))
    server.env["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{PORT + 1}"
    stripped = stripped_copy(program, tmp_path)
    said = server.run(executable, "list", stripped, "local_work", "--debuginfod", status=1).stderr
    assert said.count("cannot download the debug file of symbols") == 1 and "refused" in said


def test_a_download_can_be_interrupted_and_tried_again(executable, own, launch, spawn, tmp_path):
    target = launch(stripped_copy(build_units(tmp_path, "plain"), tmp_path / "stripped"))
    server = own(Debuginfod(tmp_path, [tmp_path / "units"]))
    server.signal(signal.SIGSTOP)
    command = [*server.prefix, executable, "attach", target.pid, "shop::sell", "--debuginfod"]
    waiting = spawn(command, env={**os.environ, **server.env})
    waiting.stderr.wait_for("asking debuginfod")
    waiting.signal(signal.SIGINT)
    assert waiting.wait() == 1 and waiting.stderr.drain().count("gave up the download") == 1
    server.signal(signal.SIGCONT)
    assert server.run(executable, "list", target.path, "shop::sell", "--debuginfod")


def test_the_session_goes_on_while_a_new_library_waits_for_its_download(
    own, build, launch, attach, tmp_path
):
    host = build("plugin_host.c")
    # Only its debug file has the name that is probed.
    plugin = tmp_path / "built" / "plugin"
    plugin.parent.mkdir()
    renaming = "--redefine-sym=plugin_work=inner_work"
    call(["objcopy", renaming, build("plugin.c", flags="-shared"), plugin], tmp_path)
    server = own(Debuginfod(tmp_path, [host, plugin]))
    target = launch(stripped_copy(host, tmp_path), stripped_copy(plugin, tmp_path))
    probes = ["host_work", "inner_work", "--wait", "--debuginfod"]
    session = attach(target.pid, *probes, env=server.env, prefix=server.prefix)

    server.signal(signal.SIGSTOP)
    target.step("load call")
    session.stderr.wait_for("asking debuginfod for the debug file of plugin")
    waiting = session.snapshot()
    assert (waiting.total("host_work"), waiting.functions("inner_work")) == (1, [])

    server.signal(signal.SIGCONT)
    session.snapshot_when(lambda snapshot: snapshot.functions("inner_work"), "the library's row")
    target.step("call")
    assert session.stop().total("inner_work") == 100
