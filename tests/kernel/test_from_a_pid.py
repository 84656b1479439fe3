"""What the picker and --auto offer to a user who has only a pid, and what they say is missing."""

import os
import re
import subprocess
import sys

import pytest

from harness.machine import tool, wait_until

NGINX_CONFIGURATION = """
daemon off;
worker_processes 2;
pid {folder}/nginx.pid;
events {{}}
http {{
    access_log off;
    keepalive_requests 100000000;
    client_body_temp_path {folder}/body;
    proxy_temp_path {folder}/proxy;
    fastcgi_temp_path {folder}/fastcgi;
    uwsgi_temp_path {folder}/uwsgi;
    scgi_temp_path {folder}/scgi;
    server {{
        listen unix:{folder}/nginx.sock;
        return 200 hello;
    }}
}}
"""
NGINX_CLIENT = r"""
import socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1])
print("ready", flush=True)
while True:
    connection.sendall(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n" * 20)
    replies = b""
    while replies.count(b"hello") < 20:
        replies += connection.recv(65536) or sys.exit()
"""


def names(session):
    return {row["name"] for row in session.stop()["functions"]}


def test_auto_samples_the_workers_of_a_master(launch, attach):
    target = launch("callees.c")
    session = attach(target.pid, "--auto=2")
    assert "stripped" not in session.stderr.text
    assert names(session) == {"burn", "nap"}


def test_an_idle_target_is_said_to_be_so(launch, attach):
    session = attach(launch("callees.c").pid, "--auto=1", "--no-children")
    assert "the target was idle" in session.stderr.text
    assert names(session) == {"await_line"}


def test_the_picker_on_the_master_of_nginx(spawn, terminal, executable, public_path):
    configuration = public_path / "nginx.conf"
    configuration.write_text(NGINX_CONFIGURATION.format(folder=public_path))
    master = spawn([tool("nginx"), "-e", "stderr", "-p", public_path, "-c", configuration])
    wait_until((public_path / "nginx.pid").exists, "nginx to start")
    client = spawn([sys.executable, "-c", NGINX_CLIENT, public_path / "nginx.sock"])
    client.stdout.wait_for("ready")

    screen = terminal([executable, "attach", master.pid], columns=120, rows=30)
    screen.wait_for("ranked by")
    shown = screen.wait_for(
        f"nginx {master.pid} and 2 more processes",
        re.compile(r"ngx_http_\w+ +nginx .*%"),
        "nginx is stripped",
        re.compile(r"install[\s│]+nginx[-\w]*-dbgsym"),
    )
    assert not re.search(r"\b(sigsuspend|main) ", shown)
    screen.type("sigsuspend")
    screen.wait_for("sigsuspend idle")


def test_waits_within_work_come_before_waits_for_work(launch, attach):
    session = attach(launch("waits.c").pid, "--auto=4")
    assert names(session) == {"take_ledger", "ask_backend", "await_row", "compute"}


def test_presets_of_libc_are_for_c_and_not_for_go(launch, terminal, executable):
    def offers(target):
        screen = terminal([executable, "attach", target.pid], columns=160)
        shown = screen.wait_for(re.compile(r" in all (?s:.*)▸(?s:.*) \d+/\d+ ─╯"))
        return set(re.findall(r"(\w+): .* preset ", shown))

    go = launch("with_libc.go")
    with open(f"/proc/{go.pid}/maps") as maps:
        assert "libc.so.6" in maps.read()
    assert offers(go) == {"go"}
    assert offers(launch("counter.c")) == {"io", "locks", "malloc"}


def test_the_debug_file_that_is_asked_for_is_the_right_one(launch, attach):
    target = launch("callees.c", flags="-s -Wl,--build-id")
    notes = subprocess.check_output([tool("readelf"), "-n", target.path], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    said = attach(target.pid, "--auto").stderr.text
    assert "callees is stripped" in said
    assert f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug" in said


@pytest.mark.parametrize(
    "program, option, script, phrases",
    [
        (
            "python3",
            "-c",
            "print('ready', flush=True)\nwhile True: pass",
            ["Python functions are interpreted", "--preset python"],
        ),
        (
            "node",
            "-e",
            "console.log('ready'); for (;;);",
            ["JavaScript functions", "of the samples are in JIT code", "--perf-basic-prof"],
        ),
    ],
)
def test_other_languages_are_said_to_be_missing(spawn, perfdash, program, option, script, phrases):
    target = spawn([tool(program), option, script])
    target.stdout.wait_for("ready")
    options = ["--auto=1", "--batch", "--duration", "10ms"]
    said = perfdash("attach", target.pid, *options, status=None).stderr
    assert [phrase for phrase in phrases if phrase not in said] == [], said


def test_a_jvm_gets_the_command_for_its_pid(build, launch, terminal, executable):
    library = build("plugin.c", flags="-shared -fPIC", name="libjvm.so")
    target = launch("counter.c", env={**os.environ, "LD_PRELOAD": str(library)})
    screen = terminal([executable, "attach", target.pid], columns=240)
    assert "cannot be probed" in screen.wait_for(f"jcmd {target.pid} Compiler.perfmap")
