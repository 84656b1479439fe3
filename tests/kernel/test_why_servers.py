"""From a server's pid to the cause, with one probe."""

import base64
import contextlib
import os
import random
import re
import signal
import socket

import pytest

from harness import machine
from harness.why import check_adds_up, names, share, slowest

NGINX_CONFIGURATION = """
daemon off; worker_processes 2; pid {folder}/pid; error_log {folder}/errors;
events {{}}
http {{
    access_log off; gzip on; gzip_comp_level 9; gzip_types text/plain;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{ listen unix:{folder}/socket; root {folder}; }}
}}
"""


@pytest.fixture
def nginx(spawn, public_path):
    configuration = public_path / "nginx.conf"
    configuration.write_text(NGINX_CONFIGURATION.format(folder=public_path))
    master = spawn([machine.tool("nginx"), "-p", public_path, "-e", "stderr", "-c", configuration])
    children = f"/proc/{master.pid}/task/{master.pid}/children"
    machine.wait_until(lambda: len(open(children).read().split()) == 2, "the workers")
    yield master
    master.signal(signal.SIGTERM)
    master.wait()


def fetch(folder, name):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(folder / "socket"))
        client.sendall(f"GET /{name} HTTP/1.1\r\nHost: x\r\nAccept-Encoding: gzip\r\n"
                       "Connection: close\r\n\r\n".encode())
        with client.makefile("rb") as reply:
            return reply.read()


def test_gzip_stalls_a_worker_of_nginx(nginx, attach, public_path, perfdash):
    words = [base64.b16encode(random.Random(n).randbytes(2)) for n in range(40)]
    (public_path / "large").write_bytes(b" ".join(random.Random(1).choices(words, k=400_000)))
    (public_path / "large").chmod(0o644)
    session = attach(nginx.pid, "ngx_http_output_filter")
    assert b"Content-Encoding: gzip" in fetch(public_path, "large")
    call = slowest(session.stop(), "ngx_http_output_filter")
    check_adds_up(call)
    assert call["pid"] != nginx.pid and call["duration_ns"] > 1e7
    in_deflate = share(call, lambda part: "deflate" in names(part["stack"]))
    assert in_deflate > 0.8 * share(call, lambda part: part["state"] == "running")
    assert re.search(r"running in deflate under ngx_", perfdash("report", session.output).stdout)


def test_a_checkpoint_of_sqlite_syncs_a_named_file(spawn, attach, tmp_path):
    # /tmp may be in memory, where a sync does not wait.
    folder = machine.TARGET_CACHE / f"sqlite-{os.getpid()}"
    folder.mkdir(parents=True)
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: [*map(os.unlink, folder.iterdir()), folder.rmdir()])
        database = folder.resolve() / "shop.db"
        shell = spawn([machine.tool("sqlite3"), database])
        shell.send("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
                   "PRAGMA wal_autocheckpoint=0; CREATE TABLE t (b);"
                   "INSERT INTO t SELECT randomblob(4000) FROM generate_series(1, 8000);"
                   "SELECT 'filled';")
        shell.stdout.wait_for("filled")
        session = attach(shell.pid, "sqlite3_step")
        shell.send("PRAGMA wal_checkpoint; SELECT 'done';")
        shell.stdout.wait_for("done")
        call = slowest(session.stop(), "sqlite3_step")
    check_adds_up(call)
    syncs = [part for part in call["why"] if part.get("syscall") in ("fsync", "fdatasync")]
    assert str(database) in [part["object"] for part in syncs], call["why"]
    assert syncs[0]["waited_for"]["thread"] == "disk"
    assert any("checkpoint" in str(name).lower() for name in names(syncs[0]["stack"]))


def test_generated_code_has_the_names_of_its_perf_map(launch, attach, public_path):
    target = launch("generated_caller.c")
    perf_map = f"/tmp/perf-{target.pid}.map"
    address = target.truth["code"]
    with contextlib.ExitStack() as stack:
        with open(perf_map, "x") as file:
            stack.callback(os.unlink, perf_map)
            file.write(f"nonsense\n{address:x} 40 JS:~old\n")
            file.write(f"0x{address:x} 0x40 JS:*render app.js:7\n")
        session = attach(target.pid, "handle")
        target.step()
        snapshot = session.stop()
        os.chown(perf_map, 65534, 65534)
        second = attach(target.pid, "handle")
        target.step()
        of_a_stranger = second.stop()
    call = slowest(snapshot, "handle")
    assert names(call["why"][0]["stack"])[-3:] == ["nap", "JS:*render app.js:7", "handle"]
    assert names(slowest(of_a_stranger, "handle")["why"][0]["stack"])[-3:] == [
        "nap", None, "handle"]
