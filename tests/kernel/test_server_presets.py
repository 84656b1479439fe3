"""The presets mariadb and go-http, each against the real program and with the default options."""

import http.client
import socket
import struct

import pytest

from harness.machine import TIMEOUT_S, tool
from harness.servers import NOBODY


def split(row):
    return {part["value"]: part["calls"] for part in row["by"]}


@pytest.mark.parametrize("flags", ["", "-ldflags='-s -w'"], ids=["with DWARF", "stripped"])
def test_go_http(launch, attach, flags):
    server = launch("web.go", flags=flags)
    session = attach(server.pid, "--preset=go-http")
    client = http.client.HTTPConnection("127.0.0.1", server.truth["port"], timeout=TIMEOUT_S)
    for method, path in [("GET", "/a?x=1"), ("GET", "/a?x=2"), ("POST", "/slow"), ("GET", "/b/c")]:
        client.request(method, path)
        assert client.getresponse().read() == b"done"
    client.close()
    row = session.stop().function("net/http.serverHandler.ServeHTTP")

    assert split(row) == {"/a": 2, "/slow": 1, "/b/c": 1}
    slow = next(call for call in row["slowest"] if call["fields"]["path"] == "/slow")
    assert slow["fields"]["method"] == "POST" and slow["duration_ns"] >= 20e6


class MariadbClient:
    """Just enough of the protocol for statements that return no rows. The usual client cannot
    prepare a statement."""

    QUERY, PREPARE, EXECUTE = b"\x03", b"\x16", b"\x17"

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(TIMEOUT_S)
        self.socket.connect(str(path))
        self.receive()
        protocol_41, secure_connection = 0x200, 0x8000
        self.ask(
            struct.pack("<IIB23x", protocol_41 | secure_connection, 1 << 24, 33) + b"root\0\0",
            number=1,
        )

    def receive(self):
        header = self.socket.recv(4, socket.MSG_WAITALL)
        body = b""
        while len(body) < int.from_bytes(header[:3], "little"):
            body += self.socket.recv(int.from_bytes(header[:3], "little") - len(body))
        return body

    def ask(self, packet, number=0):
        self.socket.sendall(len(packet).to_bytes(3, "little") + bytes([number]) + packet)
        return self.receive()

    def close(self):
        self.socket.close()


def test_mariadb(spawn, own, attach, public_path):
    options = ["--no-defaults", f"--datadir={public_path}", f"--socket={public_path}/socket"]
    options += ["--skip-networking", "--skip-grant-tables", "--skip-innodb"]
    options += ["--default-storage-engine=MyISAM"]
    server = spawn([tool("mariadbd"), *options], cwd=public_path, **NOBODY)
    server.stderr.wait_for("ready for connections")
    client = own(MariadbClient(public_path / "socket"))
    session = attach(server.pid, "--preset=mariadb")

    for number in range(5):
        assert client.ask(client.QUERY + b"DO %d + 1" % number)[0] == 0
    assert client.ask(client.QUERY + b"DO SLEEP(0.05)")[0] == 0
    assert client.ask(client.QUERY + b"NONSENSE")[0] == 0xFF
    statement = client.ask(client.PREPARE + b"DO LENGTH('prepared')")[1:5]
    for _ in range(3):
        assert client.ask(client.EXECUTE + statement + b"\0\1\0\0\0")[0] == 0
    snapshot = session.snapshot_when(lambda seen: seen.span("statement")["completed"] == 10)

    row = snapshot.span("statement")
    assert sorted(split(row).values()) == [1, 1, 3, 5] and row["calls"] == 10
    texts = {call["fields"]["sql"]: call["duration_ns"] for call in row["slowest"]}
    assert texts["DO SLEEP(0.05)"] >= 50e6 and "DO LENGTH('prepared')" in texts
    assert snapshot.function("Prepared_statement::execute")["calls"] == 3
