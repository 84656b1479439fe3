"""--listen, scraped by hand and by a real Prometheus."""

import json
import re
import socket
import subprocess
import urllib.parse
import urllib.request

import jsonschema
import pytest

from harness.machine import ROOT, tool, wait_until

WEB = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url):
    with WEB.open(url, timeout=30) as reply:
        return reply.read().decode()


def serve(launch, attach, calls):
    target = launch("counter.c")
    session = attach(target.pid, "work", "never_called", "--listen", "0", "-i", "100ms")
    address = re.search(r"http://(127\.0\.0\.1:\d+)", session.stderr.wait_for("http://"))[1]
    target.step(calls)
    counted = re.compile(rf'_count{{function="work".*}} {calls}$', re.MULTILINE)
    wait_until(lambda: counted.search(fetch(f"http://{address}/metrics")), "the calls")
    return session, address


def test_silent_clients_stall_nothing(launch, attach, own):
    session, address = serve(launch, attach, 100)
    for _ in range(20):
        client = own(socket.create_connection(("127.0.0.1", int(address.split(":")[1]))))
        client.sendall(b"GET /metr")
    page = fetch(f"http://{address}/metrics")
    subprocess.run([tool("promtool"), "check", "metrics"], input=page.encode(), check=True)
    session.stop()
    schema = json.loads((ROOT / "docs" / "snapshot.schema.json").read_text())
    jsonschema.validate(json.loads(session.output.read_text()), schema)


def test_a_port_in_use_is_reported(launch, perfdash, own):
    taken = own(socket.create_server(("127.0.0.1", 0)))
    target = launch("counter.c")
    result = perfdash("attach", target.pid, "work", "--listen", taken.getsockname()[1], status=1)
    assert "in use" in result.stderr


@pytest.mark.unguarded
def test_prometheus_adds_up_two_processes(launch, attach, spawn, tmp_path):
    served = [serve(launch, attach, calls) for calls in (300, 700)]
    job = {"job_name": "perfdash", "static_configs": [{"targets": [a for _, a in served]}]}
    configuration = {
        "global": {"scrape_interval": "200ms"},
        "rule_files": [str(ROOT / "contrib" / "perfdash-alerts.yml")],
        "scrape_configs": [job],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(configuration))
    command = [tool("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    server = spawn([*command, "--web.listen-address=127.0.0.1:0"], cwd=tmp_path)
    address = re.search(r"address=(\S+)", server.stderr.wait_for('"Listening on"'))[1]
    server.stderr.wait_for("ready to receive")

    def query(text):
        reply = fetch(f"http://{address}/api/v1/query?query={urllib.parse.quote(text)}")
        return [float(item["value"][1]) for item in json.loads(reply)["data"]["result"]]

    total = 'sum(perfdash_function_calls_total{function="work"})'
    wait_until(lambda: query(total) == [1000], "both scrapes", pause_s=0.2)

    buckets = sorted(b for s, _ in served for b in s.stop().function("work")["histogram"])
    median_ns = [start for start, _, count in buckets for _ in range(count)][499]
    bound_ns = max(512, 1 << median_ns.bit_length())
    (median_s,) = query(
        "histogram_quantile(0.5, sum by (le) (max_over_time("
        'perfdash_function_duration_seconds_bucket{function="work"}[1m])))'
    )
    assert (bound_ns / 2 if bound_ns > 512 else 0) <= round(median_s * 1e9) <= bound_ns
