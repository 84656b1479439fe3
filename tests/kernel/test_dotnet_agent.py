"""The agent goes in only with consent, does no harm, and leaves when perfdash does.

With PERFDASH_THOROUGH=1, every method of a web server and of the C# compiler is rewritten, and
there are 100 rounds of killing and of attaching. That takes many minutes.
"""

import http.client
import itertools
import os
import random
import re
import shutil
import signal
import socket
import statistics
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harness import dotnet, targets
from harness.machine import require, wait_until
from harness.snapshot import Snapshot, outcomes

THOROUGH = bool(os.environ.get("PERFDASH_THOROUGH"))
ROUNDS = 100 if THOROUGH else 2
PLACE, ASK = "Shop.Orders.Place", "Shop.Suppliers.Ask"


def has_agent(pid):
    return "perfdash-agent" in Path(f"/proc/{pid}/maps").read_text()


def resident_kb(pid):
    """Its memory that is in no file. Compiled code is in shared memory."""
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status)))


def responses(port):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    answers = []
    for number in range(1, 15):
        connection.request("GET", f"/orders/{number}")
        response = connection.getresponse()
        answers.append((response.status, response.read()))
    connection.close()
    return answers


class Load(threading.Thread):
    """Asks the server again and again, and keeps each answer that is not as the first."""

    def __init__(self, port):
        super().__init__()
        self.port, self.truth = port, responses(port)
        self.wrong, self.rounds, self.closing = [], 0, False
        self.start()

    def run(self):
        while not self.closing:
            try:
                answers = responses(self.port)
            except (OSError, http.client.HTTPException) as failure:
                self.wrong.append(failure)
                return
            self.wrong += [answers] * (answers != self.truth)
            self.rounds += 1

    def wait_for_rounds(self, count):
        wanted = self.rounds + count
        wait_until(lambda: self.rounds >= wanted or self.wrong, "answers", timeout_s=300)
        assert not self.wrong

    def close(self):
        self.closing = True
        self.join()


def attach_slowly(executable, spawn, tmp_path, pid, probes):
    """With no limit on how long the probes take to go in. Returns what ends it."""
    output = tmp_path / "last.json"
    session = spawn([executable, "attach", pid, "--agent", "-b", "-i1h", "-o", output, *probes])
    wait_until(lambda: "attached" in session.stderr.text or not session.running, "probes", 1800)

    def stop():
        session.signal(signal.SIGINT)
        wait_until(lambda: not session.running, "the end", 600)
        assert session.wait() == 0, session.stderr.drain()
        snapshot = Snapshot(output.read_text())
        calls = [row["calls"] for row in snapshot["functions"]]
        print(f"{len(calls)} methods, of which {sum(map(bool, calls))} had {sum(calls)} calls")
        return snapshot

    return stop


def test_without_consent_nothing_is_loaded(launch_dotnet, perfdash):
    target = launch_dotnet("orders.cs")
    assert "takes --agent" in perfdash("attach", target.pid, PLACE, "-q", status=1).stderr
    mistyped = perfdash("attach", target.pid, "Shop.Orders.Plcae", "-q", "--agent", status=1)
    assert f"Did you mean {PLACE}" in mistyped.stderr
    listed = perfdash("list", target.pid, "Shop.Orders.*", "--plan").stdout
    assert "Shop.Orders.Pack(int delay)  async\n    timed by the agent" in listed
    assert "Shop.Orders.Forget()  async\n    not probed: it is async void" in listed
    assert listed == perfdash("list", dotnet.build("orders.cs"), "Shop.Orders.*", "--plan").stdout
    assert not has_agent(target.pid)


def test_a_process_that_cannot_take_the_agent_is_explained(launch_dotnet, attach, perfdash):
    def refusal(target):
        return perfdash("attach", target.pid, PLACE, "-q", "--agent", status=1).stderr

    opted_out = launch_dotnet("orders.cs", env={"DOTNET_EnableDiagnostics_Profiler": "0"})
    assert "has opted out of profilers" in refusal(opted_out)
    assert not has_agent(opted_out.pid)
    target = launch_dotnet("orders.cs")
    session = attach(target.pid, PLACE, "--agent")
    assert "another perfdash is timing" in refusal(target)
    target.step("place 2")
    assert session.stop().total(PLACE) == 2


def built_agent(executable):
    library = Path(executable).parent / "agent" / "perfdash-agent.so"
    if not library.exists():
        pytest.skip("needs the folder that perfdash was built in")
    return library


def test_another_profiler_is_left_alone(launch_dotnet, perfdash, executable, tmp_path):
    """The other is a copy of the agent under another name."""
    target = launch_dotnet("orders.cs")
    other = tmp_path / "other.so"
    original = built_agent(executable).read_bytes()
    other.write_bytes(original.replace(b"perfdash-agent", b"somebody-elses"))
    path = f"{other}\0".encode("utf-16-le")
    payload = struct.pack("<I16sI", 5000, b"perfdash .NET ag", len(path) // 2) + path
    payload += struct.pack("<IB", 1, 0)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(next(Path("/tmp").glob(f"dotnet-diagnostic-{target.pid}-*"))))
        connection.sendall(struct.pack("<14sHBBH", b"DOTNET_IPC_V1", 20 + len(payload), 3, 1, 0))
        connection.sendall(payload)
        assert connection.recv(20)[17] == 0
    refused = perfdash("attach", target.pid, PLACE, "-q", "--agent", status=1)
    assert "already has another profiler" in refused.stderr
    target.finish()


def test_the_agent_loads_on_musl(executable, tmp_path):
    require(shutil.which("musl-gcc"), "needs musl-gcc")
    program = tmp_path / "loads_agent"
    subprocess.run(["musl-gcc", targets.SOURCES / "loads_agent.c", "-o", program], check=True)
    library = built_agent(executable)
    assert subprocess.run([program, library], capture_output=True).stdout == b"loaded\n"


def test_a_container_has_its_own_user_pids_clock_and_files(own, attach, public_path):
    sdk_root, assembly = dotnet.command("orders.cs")
    folders = {"sdk": Path(sdk_root).parent, "app": assembly.parent}
    script = [f"mount -t tmpfs none {public_path}", f"cd {public_path}", "mkdir sdk app"]
    script += [f"mount --bind {folder} {name}" for name, folder in folders.items()]
    script += ["exec setpriv --reuid=65534 --regid=65534 --clear-groups sdk/dotnet app/orders.dll"]
    command = ["unshare", "-pfmnT", "--mount-proc", "--monotonic=5000", "sh", "-ec"]
    environment = {**os.environ, "TMPDIR": str(public_path)}
    target = own(dotnet.Target([*command, "\n".join(script)], env=environment))
    target.wait_ready()
    pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
    session = attach(pid, PLACE, "Shop.Orders.Wait", "--agent")
    assert not list(Path(f"/proc/{pid}/root{public_path}").glob("perfdash*"))
    target.step("place 4")
    target.step("wait 1")
    snapshot = session.stop()
    slow = snapshot.function(PLACE)["slowest"][0]
    assert (snapshot.total(PLACE), slow["tid"]) == (4, pid)
    assert 0 < snapshot["open_calls"][0]["age_ns"] < snapshot["elapsed_ns"]


@pytest.mark.parametrize("version", dotnet.VERSIONS if THOROUGH else dotnet.VERSIONS[-1:])
def test_a_web_server_answers_the_same(
    version, launch_dotnet, own, executable, spawn, perfdash, tmp_path
):
    server = launch_dotnet("order_server.cs", version=version)
    load = own(Load(server.truth["port"]))
    sample = ["order_server:*", "Microsoft.AspNetCore.Server.Kestrel.Core:*.Http.Http1*"]
    stop = attach_slowly(executable, spawn, tmp_path, server.pid, ["*:*.*"] if THOROUGH else sample)
    load.wait_for_rounds(50 if THOROUGH else 3)
    snapshot = stop()
    load.wait_for_rounds(2)
    assert sum(row["calls"] > 0 for row in snapshot["functions"]) > (1000 if THOROUGH else 40)
    assert snapshot.function(PLACE)["exceptions"][0]["type"] == "System.ArgumentOutOfRangeException"
    # ASP.NET emits code that calls the endpoints. Only an async method calls SupplierOf.
    notes = {row["name"]: str(row["notes"]) for row in snapshot["functions"]}
    assert "code that the program has emitted" in notes["Shop.Program.Main.lambda(int, Orders)"]
    assert "code that the program has emitted" not in notes["Shop.Orders.SupplierOf"]
    assert notes["Shop.Orders.Place.lambda"] == notes[PLACE] == "[]"
    assert "with no calls seen)" in perfdash("report", *tmp_path.glob("*.json")).stdout
    load.close()
    server.finish()


@pytest.mark.skipif(not THOROUGH, reason="takes minutes: set PERFDASH_THOROUGH=1")
@dotnet.versions
def test_the_compiler_writes_the_same(version, launch_dotnet, executable, spawn, tmp_path):
    root, compiler = dotnet.sdk(version)
    references = root.glob(f"packs/Microsoft.NETCore.App.Ref/{version}.*/ref/*/*.dll")
    arguments = [compiler, tmp_path / "out.dll", "-nologo", "-optimize"]
    arguments += [f"-r:{path}" for path in references]
    arguments += [targets.SOURCES / name for name in ("orders.cs", "target.cs")]
    host = launch_dotnet("compiler_host.cs", *arguments, version=version)
    truth = host.step()
    stop = attach_slowly(executable, spawn, tmp_path, host.pid, ["Microsoft.CodeAnalysis*:*.*"])
    host.go()
    wait_until(lambda: host.stdout.lines.count("ready") == 3 or not host.running, "it", 1800)
    assert host.wait_ready() == truth and truth["status"] == 0
    assert sum(row["calls"] > 0 for row in stop()["functions"]) > 5000


def test_killing_and_attaching_again_and_again(launch_dotnet, own, attach, executable, spawn):
    server = launch_dotnet("order_server.cs")
    load = own(Load(server.truth["port"]))
    probes = ["order_server:*", "*.Kestrel.Core:*.HttpProtocol.*", "--by", f"{ASK}=supplier"]
    started = time.monotonic()
    attach(server.pid, "--agent", *probes).stop()
    lifetime_s = time.monotonic() - started
    moments = random.Random(18)
    for _ in range(ROUNDS):
        victim = spawn([executable, "attach", server.pid, "--agent", "-q", *probes])
        time.sleep(moments.uniform(0, 1.2 * lifetime_s))
        victim.signal(signal.SIGKILL)
        assert victim.wait() == -signal.SIGKILL, victim.stderr.drain()
    sizes_kb = []
    for _ in range(ROUNDS):
        session = attach(server.pid, "--agent", *probes)
        load.wait_for_rounds(2)
        snapshot = session.stop()
        assert snapshot.total(ASK, "completed") >= 13
        wait_until(lambda: agent_memory_kb(server.pid) == 0, "the agent to give its memory back")
        sizes_kb.append(resident_kb(server.pid))
    load.close()
    if THOROUGH:
        # The runtime keeps what it has compiled. The median leaves out steps of the server's heap.
        step_kb = statistics.median(b - a for a, b in itertools.pairwise(sizes_kb))
        called = sum(row["calls"] > 0 for row in snapshot["functions"])
        print(f"grew by {step_kb} kB an attach, with {called} methods called")
        assert step_kb < 10 * called
    folder = Path(f"/proc/{server.pid}")
    threads = [name.read_text() for name in folder.glob("task/*/comm")]
    assert threads.count("perfdash-agent\n") == 1
    assert "perfdash-agent" not in str(list(Path("/tmp").glob("*")))
    assert not load.wrong
    server.finish()


def agent_memory_kb(pid):
    text = Path(f"/proc/{pid}/smaps").read_text()
    return int(re.search(r"memfd:perfdash-agent.*?Rss:\s*(\d+)", text, re.DOTALL)[1])


def test_from_a_pid_to_the_slow_method_and_its_argument(
    launch_dotnet, own, terminal, executable, attach, tmp_path
):
    server = launch_dotnet("order_server.cs")
    own(Load(server.truth["port"]))
    screen = terminal([executable, "attach", server.pid], columns=150, rows=40)
    screen.wait_for("Shop.")
    screen.type(PLACE)
    screen.wait_for(lambda text: PLACE in text and ASK not in text)
    screen.press("Enter")
    screen.wait_for("Load it?")
    assert not has_agent(server.pid)
    screen.press("y")
    screen.wait_for(lambda text: PLACE in text and "Load it?" not in text)
    screen.press("d")
    screen.wait_for(ASK)
    screen.press("3")
    screen.wait_for("already awaiting at attach are not seen")
    screen.press("1", "/")
    screen.type("Ask")
    screen.press("Enter", "f")
    screen.wait_for("quantity")
    screen.press("Enter")
    screen.wait_for(re.compile(r"initech.*\d\d(\.\d)?ms"))
    assert "(other)" not in screen.screen()
    screen.press("w")
    screen.press("C-u")
    screen.type("quantity > 0")
    screen.press("Enter")
    screen.wait_for("filtered out")
    screen.press("S")
    (preset,) = wait_until(lambda: list(tmp_path.glob("perfdash-*.ini")), "a saved preset")
    screen.press("x")
    screen.wait_for("removed")
    screen.press("q")
    assert screen.wait_exit() == 0
    asked = attach(server.pid, "--agent", f"--preset={preset}").stop().function(ASK)
    assert (asked["by_field"], asked["where"]) == ("supplier", "quantity > 0")


def test_the_watchdog_restarts_a_server_that_hangs(launch_dotnet, attach, public_path):
    # With a command line of its own, no other test's server is taken for its successor.
    server = ("order_server.cs", 0, public_path.name)
    old = launch_dotnet(*server)
    options = ["--stuck", "1s", "--on-stuck", 'kill -KILL "$PERFDASH_PID"', "--reattach"]
    session = attach(old.pid, ASK, "--agent", "--fields", f"{ASK}=supplier", *options)
    hanging = http.client.HTTPConnection("127.0.0.1", old.truth["port"])
    hanging.request("GET", "/hang")
    assert "nobody" in session.stderr.wait_for(f"stuck: {ASK}")
    assert old.wait() == -signal.SIGKILL
    hanging.close()
    new = launch_dotnet(*server)
    session.stderr.wait_for("reattached")

    def has_new_calls(snapshot):
        return responses(new.truth["port"]) and snapshot.total(ASK, "completed") >= 13

    counted = outcomes(session.snapshot_when(has_new_calls).function(ASK))
    assert counted["abandoned"] == 1
