"""Metrics, probes and the log."""

import json
import os
import re
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest

import tensift
from tests.e2e.wire import Caller, echo, eventually, message
from tests.server_process import PROGRAMS, Server, fails_to_start

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "operations.md").read_text()
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def admin_address(server):
    eventually(lambda: "admin on" in server.log())
    return re.search(r"admin on ([\d.:]+)", server.log())[1]


def get(server, path):
    try:
        with DIRECT.open(f"http://{admin_address(server)}{path}", timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""


def samples(server):
    lines = get(server, "/metrics")[1].splitlines()
    return {line.rpartition(" ")[0]: float(line.split()[-1]) for line in lines if line[0] != "#"}


@pytest.fixture
def busy(start_server):
    """A server that has answered two requests and refused one."""
    server = start_server("--admin-listen", "127.0.0.1:0", "--memory-limit", "64MiB")
    with tensift.Client(server.address) as client:
        t = client.put("secret-name", np.zeros(1000))
        t[t == 0] = 1
        with pytest.raises(KeyError):
            client.describe("another-name")
    eventually(lambda: samples(server)["tensift_requests_in_flight"] == 0)
    return server


def test_metrics_count_what_happened(busy):
    now = samples(busy)
    assert now['tensift_requests_total{device="cpu",operation="store",status="OK"}'] == 1
    assert (
        now['tensift_requests_total{device="none",operation="DescribeTensor",status="NOT_FOUND"}']
        == 1
    )
    assert now['tensift_compute_seconds_count{device="cpu",operation="setitem"}'] == 1
    assert now['tensift_memory_limit_bytes{device="cpu"}'] == 64 << 20
    assert now['tensift_store_used_bytes{device="cpu"}'] == 8000 + 3072
    assert 8000 < now["tensift_received_bytes_total"] < 9000
    assert not any("name" in sample for sample in now)


def test_every_series_is_there_at_zero_before_its_first_call(start_server):
    server = start_server("--admin-listen", "127.0.0.1:0", "--device", "cpu")
    before = samples(server)
    assert not any(value for name, value in before.items() if re.search("_total|_seconds", name))
    assert len(before) < 4400
    with tensift.Client(server.address) as client, Caller(server.address) as caller:
        assert client.put("t", [1, 0]).count_nonzero().item() == 1
        with pytest.raises(IndexError):
            client.getitem([1], 5)
        with pytest.raises(KeyError):
            client.describe("absent")
        caller.refused("Execute", b"not protobuf")
        caller.call("ExecuteBidi", echo(0))
        caller.call("List", b"", service="grpc.health.v1.Health")
    eventually(lambda: samples(server)["tensift_requests_in_flight"] == 0)
    after = samples(server)
    assert after.keys() == before.keys()
    assert sum(value for name, value in after.items() if "requests_total" in name) >= 6


def test_a_timeout_is_told_from_a_caller_that_left(start_server):
    server = start_server("--admin-listen", "127.0.0.1:0")
    ended = 'tensift_requests_total{{device="cpu",operation="echo",status="{}"}}'
    with Caller(server.address) as caller:
        call = caller.open("ExecuteBidi", echo(8))
        eventually(caller.memory_used)
        call.cancel()
        eventually(lambda: samples(server)[ended.format("CANCELLED")] == 1)
        assert samples(server)[ended.format("DEADLINE_EXCEEDED")] == 0
        # Several, since one that is slow to arrive has a later deadline than its caller's.
        for _ in range(3):
            assert caller.open("ExecuteBidi", echo(8), timeout=0.5).exception()
        eventually(lambda: samples(server)[ended.format("DEADLINE_EXCEEDED")] > 0)


def test_the_manual_and_the_dashboard_have_every_metric(busy):
    exported = set(re.findall(r"# TYPE (\w+)", get(busy, "/metrics")[1]))
    assert set(re.findall(r"`(tensift_\w+)`", MANUAL)) == exported
    panels = json.loads((ROOT / "docker" / "grafana" / "tensift.json").read_text())["panels"]
    queries = " ".join(target["expr"] for panel in panels for target in panel["targets"])
    assert set(re.findall(r"tensift_\w+", queries.replace("_bucket", ""))) == exported


def test_the_manual_has_every_flag():
    usage = subprocess.check_output([PROGRAMS / "tensiftd", "--help"], text=True)
    flags = set(re.findall(r"--[a-z-]+", usage)) - {"--help", "--version"}
    assert set(re.findall(r"^\| `(--[a-z-]+)`", MANUAL, re.MULTILINE)) == flags


def test_a_draining_server_is_live_and_serves_but_is_not_ready(start_server):
    server = start_server("--admin-listen", "127.0.0.1:0", "--drain-delay", "3s")
    assert [get(server, path)[0] for path in ("/livez", "/readyz", "/other")] == [200, 200, 404]
    server.process.terminate()
    eventually(lambda: get(server, "/readyz")[0] == 503)
    assert get(server, "/livez")[0] == 200
    with Caller(server.address) as caller:
        assert caller.call("Check", b"", service="grpc.health.v1.Health") == [b"\x08\x02"]
        assert caller.call("GetServerInfo", b"")
    assert server.process.wait(timeout=60) == 0


def test_a_probe_tells_whether_a_server_is_ready(start_server):
    server = start_server("--admin-listen", "127.0.0.1:0", "--drain-delay", "1h")

    def probe(env):
        command = [PROGRAMS / "tensiftd", "--probe"]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
        return done.returncode, done.stderr

    address = admin_address(server)
    env = {"TENSIFT_ADMIN_LISTEN": address}
    assert probe(env) == (0, "")
    server.process.terminate()
    eventually(lambda: probe(env) == (1, f"{address} is not ready: HTTP status 503\n"))
    server.kill()
    assert probe(env) == (1, f"no answer from {address}: Could not establish connection\n")
    code, complaint = probe({})
    assert code == 2
    assert "--probe requires --admin-listen" in complaint


def test_an_admin_port_in_use_is_an_error(busy):
    assert "in use" in fails_to_start("--admin-listen", admin_address(busy))


@pytest.mark.parametrize("form", ["text", "json"])
def test_one_line_a_request_whatever_it_holds(start_server, form):
    server = start_server("--log-format", form)
    trace = "0af7651916cd43dd8448eb211c80319c"
    headers = [("x-request-id", 'a "b" c=d'), ("traceparent", f"00-{trace}-b7ad6b7169203331-01")]
    request = message("ExecuteRequest", steps=[{"nonzero": {"x": "\n\u2028\x1b[2Jlevel=error"}}])
    with Caller(server.address) as caller:
        caller.refused("Execute", request.SerializeToString(), headers=headers)
        caller.call("Check", b"", service="grpc.health.v1.Health")
    eventually(lambda: "Execute" in server.log())
    where, loaded, line = server.log().splitlines()
    assert "keeping tensors in" in where
    assert "tensors loaded: 0" in loaded
    assert line.isascii()
    assert line.isprintable()
    if form == "json":
        fields = json.loads(line)
    else:
        pairs = re.findall(r'(\w+)=("(?:\\.|[^"\\])*"|\S+)', line)
        fields = {key: json.loads(text) if text[0] == '"' else text for key, text in pairs}
    expected = {"level": "info", "method": "Execute", "operation": "nonzero", "trace_id": trace}
    assert (
        fields.items()
        >= (expected | {"status": "INVALID_PROGRAM", "request_id": 'a "b" c=d'}).items()
    )


def test_a_log_that_nobody_reads_stops_no_call_and_counts_what_it_drops():
    with Server(stderr=subprocess.PIPE) as server, server.process.stderr as log:
        load = ["--requests", "18000", "--concurrency", "16", "--warmup", "0s", "--max-errors", "0"]
        command = [PROGRAMS / "tensift", "loadtest", "--server", server.address, *load]
        subprocess.run([*command, "--duration", "5m"], check=True, capture_output=True)
        os.set_blocking(log.fileno(), False)
        lines = bytearray()

        def reports_a_loss():
            lines.extend(log.buffer.read() or b"")
            return re.search(rb"dropped \d+ lines", lines)

        eventually(reports_a_loss)
