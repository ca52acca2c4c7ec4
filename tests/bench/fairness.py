"""One caller does its worst, while another sends 200 small requests a second.

Both use one namespace and no token, so only their connections tell them apart. The server has a
memory limit of 512 MiB, and `--max-calls 128`. Each case has two rows: the other caller's p99,
which may be ten times what it is alone, and the time of the heavy caller's work, which may fall to
70% of its rate. The other caller reads one element, unless the row says otherwise.
"""

import contextlib
import json
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

import tensift
from tests.bench.load import command, loadtest
from tests.bench.report import Row
from tests.e2e.hogs import put_for_scans, scan, set_first, start_scan
from tests.e2e.wire import MIB, Caller, chunk, message, program
from tests.server_process import Server

FLAGS = "--in-memory", "--device", "cpu", "--memory-limit", "512MiB", "--max-calls", "128"
RATE = 200
SCAN_SECONDS = 10
LINK_RATE = 60 * MIB


def seconds_of(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@contextlib.contextmanager
def background(server, *options):
    """A load test for the `with` block, after which the dict that it yields holds the report."""
    report = {}
    words = command(server, *options, "--warmup", "0s", "--duration", "10m")
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        try:
            time.sleep(0.5)
            yield report
        finally:
            process.send_signal(signal.SIGTERM)
        report.update(json.load(process.stdout))


def asking(text):
    """The other caller: it runs `heavy`, and returns that one's time and its own p99."""

    def beside(server, heavy):
        with background(server, "--op", text, "--rate", str(RATE)) as report:
            seconds = heavy()
        if report["errors"]:
            raise RuntimeError(f"the other caller was refused: {report['errors_by_reason']}")
        return seconds, report["latency_ms"]["p99"] / 1000

    return beside


def deleting(server, heavy):
    times, over = [], threading.Event()

    def delete():
        with tensift.Client(server.address) as client:
            while not over.wait(1 / RATE):
                client.put("unrelated", [1])
                times.append(seconds_of(lambda: client.delete("unrelated")))

    with ThreadPoolExecutor() as threads:
        other = threads.submit(delete)
        try:
            seconds = heavy()
        finally:
            over.set()
        other.result()
    return seconds, np.percentile(times, 99)


def upload_twice(server, _client):
    piece = chunk("x", bytes(MIB))
    first = program(
        inputs={"x": {"dtype": "DTYPE_UINT8", "shape": [300 * MIB]}},
        steps=[{"count_nonzero": {"x": "x"}}],
    )

    def slowly():
        yield first
        for _ in range(300):
            time.sleep(MIB / LINK_RATE)
            yield piece

    with Caller(server.address) as caller:
        stub = caller.channel.stream_stream("/tensift.v1.TensorService/ExecuteBidi")
        return seconds_of(lambda: [list(call) for call in [stub(slowly()), stub(slowly())]])


def scan_before(server, client, method, request, polls=False):
    """The time of a scan that another call waits for, or a hundred impatient ones a second."""
    with Caller(server.address) as caller:
        stub = caller.channel.unary_unary(f"/tensift.v1.TensorService/{method}")
        start = time.perf_counter()
        query = start_scan(caller, client)
        waiting = [stub.future(request)]
        with ThreadPoolExecutor() as threads:
            end = threads.submit(lambda: list(query) and time.perf_counter())
            while polls and not wait([end], 0.01).done:
                waiting.append(stub.future(request, timeout=0.05))
        waiting[0].result()
    return end.result() - start


def scan_before_a_write(server, client):
    return scan_before(server, client, "Execute", set_first(0))


def scan_before_polls(server, client):
    return scan_before(server, client, "Execute", set_first(0), polls=True)


def count_in_64_threads(server, _client):
    options = "--op", "count_nonzero(@table > 0.5)", "--concurrency", "64", "--warmup", "0s"
    return loadtest(server, *options, "--requests", "3000")["seconds"]


def scan_twice(server, _client):
    with Caller(server.address) as caller:
        calls = [caller.open("ExecuteStream", scan(), None, timeout=600) for _ in range(2)]
        return seconds_of(lambda: [list(call) for call in calls])


def scan_before_a_delete(server, client):
    size = client.describe("t").shape[0]
    request = message("DeleteTensorRequest", name="t").SerializeToString()
    seconds = scan_before(server, client, "DeleteTensor", request)
    put_for_scans(client, size=size)
    return seconds


def put_for_ten_seconds(server, client):
    size = 1 << 18
    put_for_scans(client, size=size)
    with Caller(server.address) as caller:
        seconds = seconds_of(lambda: caller.call("ExecuteStream", scan()))
    put_for_scans(client, size=int(size * (SCAN_SECONDS / seconds) ** 0.5))


def rows():
    element, query = asking("@small[7]"), asking("count_nonzero(@small > 0.5)")
    cases = [
        ("two slow uploads of 300 MiB", upload_twice, element, ""),
        ("a 10 s query, and a write behind it", scan_before_a_write, asking("@t[7]"), ""),
        ("the same, and writes that give up after 50 ms", scan_before_polls, element, ""),
        ("64 threads of counting", count_in_64_threads, query, " of a 4 MiB query"),
        ("two huge broadcast selects", scan_twice, query, " of a 4 MiB query"),
        ("a delete behind its own query", scan_before_a_delete, deleting, " of a delete"),
    ]
    random = np.random.default_rng(0)
    with (
        Server(*FLAGS, "--log-requests", "none") as server,
        tensift.Client(server.address) as client,
    ):
        client.put("small", random.random(MIB, np.float32))
        client.put("table", random.random(16 * MIB, np.float32))
        put_for_ten_seconds(server, client)
        for name, heavy, beside, what in cases:
            _, p99_alone = beside(server, lambda: time.sleep(5))
            seconds_alone = heavy(server, client)
            seconds, p99 = beside(server, lambda heavy=heavy: heavy(server, client))
            yield Row(f"{name}: the other's p99{what}", p99, "alone", p99_alone, 0.1)
            yield Row("and the heavy caller's time", seconds, "alone", seconds_alone, 0.7)
