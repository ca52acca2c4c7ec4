"""Servers that stop and come back, under clients with their default settings."""

import asyncio
import collections
import contextlib
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensift
from tests.e2e.wire import eventually
from tests.server_process import PROGRAMS

# One travels in a message, and the other in chunks.
OPERANDS = [np.arange(1000), np.arange(1 << 19)]
# `--retries 5` is the library's default, though not the load tester's.
LOADTEST = [PROGRAMS / "tensift", "loadtest", "--verify", "--retries", "5", "--format", "json"]
LOADTEST += ["--warmup", "0s", "--duration", "10m"]


class Load:
    """Callers of every client, each of which makes a call as soon as its last has ended."""

    def __init__(self, address):
        self.counts = collections.defaultdict(collections.Counter)  # By caller, then by outcome.
        self._address = address
        self._over = threading.Event()

    @contextlib.contextmanager
    def running(self):
        with (
            tensift.Client(self._address) as client,
            ThreadPoolExecutor(4) as threads,
            self._tester("unary", "--concurrency", "6"),
            self._tester("stream", "--rate", "200"),  # This one does not wait for replies.
            self._tester("bidi", "--concurrency", "2"),
        ):
            counter = client.put("counter", [0])
            client.save("counter")
            callers = [threads.submit(self._read, client, x) for x in OPERANDS]
            callers += [threads.submit(self._write, counter)]
            callers += [threads.submit(asyncio.run, self._read_in_tasks())]
            try:
                yield
            finally:
                self._over.set()
                for caller in callers:
                    caller.result()

    def wait_for_calls(self, server):
        """Waits until every caller has had answers from `server`."""
        before = {name: counts["OK"] for name, counts in list(self.counts.items())}
        eventually(lambda: all(self.counts[name]["OK"] > ok + 2 for name, ok in before.items()))
        for rpc in ("unary", "stream", "bidi"):
            eventually(lambda rpc=rpc: server.log().count(f"request_id={rpc}") > 10)

    @contextlib.contextmanager
    def _tester(self, rpc, *flags):
        command = [*LOADTEST, "--server", self._address, "--rpc", rpc, "--request-id", rpc, *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as tester:
            try:
                yield
                assert tester.poll() is None, "the load ended early"
            finally:
                tester.terminate()
            report = json.loads(tester.communicate(timeout=60)[0])
        errors = {reason: found["count"] for reason, found in report["errors_by_reason"].items()}
        self.counts[f"C++ {rpc}"].update(errors, OK=report["successes"])

    @contextlib.contextmanager
    def _counted(self, caller):
        try:
            yield
            self.counts[caller]["OK"] += 1
        except tensift.Error as error:
            self.counts[caller][error.reason] += 1

    def _read(self, client, x):
        while not self._over.is_set():
            with self._counted(f"blocking {x.size}"):
                assert np.array_equal(client.getitem(x, np.s_[::-1]), x[::-1])

    def _write(self, counter):
        while not self._over.is_set():
            with self._counted("write"):
                counter[0] += 1

    async def _read_in_tasks(self):
        async def read(client, x):
            while not self._over.is_set():
                with self._counted(f"asyncio {x.size}"):
                    assert np.array_equal(await client.getitem(x, np.s_[::-1]), x[::-1])

        async with tensift.AsyncClient(self._address) as client:
            await asyncio.gather(*(read(client, x) for x in OPERANDS))


@pytest.mark.parametrize("stops", [3, pytest.param(20, marks=pytest.mark.full)])
def test_sigterms_under_load_fail_no_read_and_repeat_no_write(start_server, tmp_path, stops):
    flags = ["--data-dir", tmp_path]
    server = start_server(*flags)
    load = Load(server.address)
    with load.running():
        eventually(lambda: len(load.counts) == 5)
        load.wait_for_calls(server)
        for _ in range(stops):
            assert server.stop() == 0
            server = start_server(*flags, "--listen", server.address)
            load.wait_for_calls(server)
    print(json.dumps(load.counts, indent=2))

    writes = load.counts.pop("write")
    assert {caller: set(counts) for caller, counts in load.counts.items()} == {
        caller: {"OK"} for caller in load.counts
    }
    assert set(writes) <= {"OK", "OUTCOME_UNKNOWN"}
    with tensift.Client(server.address) as client:
        assert writes["OK"] <= client["counter"].item() <= writes.total()


def test_writers_that_wait_for_replies_hear_of_a_stop_before_their_next_call(start_server):
    load = ["--resident", "--op", "fill", "--concurrency", "32", "--retries", "0"]
    load += ["--warmup", "0s", "--duration", "10m", "--format", "json"]
    in_doubt = []
    server = start_server()
    for _ in range(5):
        command = [PROGRAMS / "tensift", "loadtest", "--server", server.address, *load]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as tester:
            try:
                eventually(lambda server=server: server.log().count("status=OK") > 500)
                server.stop()
            finally:
                tester.terminate()
            server = start_server("--listen", server.address)  # The tester ends with a delete.
            errors = json.loads(tester.communicate(timeout=60)[0])["errors_by_reason"]
        in_doubt.append(errors.pop("OUTCOME_UNKNOWN", {"count": 0})["count"])
        # The others are known not to have landed: they were never sent, or went to the new server.
        assert set(errors) - {"NOT_FOUND"} == {"UNREACHABLE"}
    # A starved machine may delay a call until the server's notice has left, but not at most stops.
    assert in_doubt.count(0) >= 3, in_doubt


PYTHON_READER = """if True:
    import sys, time, tensift
    with tensift.Client(sys.argv[2]) as client:
        while client.count_nonzero([1, 0]) == 1:
            time.sleep(0.01)
"""


@pytest.mark.parametrize(
    "reader",
    [[sys.executable, "-c", PYTHON_READER], [*LOADTEST, "--concurrency", "1"]],
    ids=["Python", "C++"],
)
def test_a_read_follows_a_name_to_its_new_address(start_server, tmp_path, reader):
    hosts = tmp_path / "hosts"
    hosts.write_text("127.0.0.1 moving.test\n")
    with_hosts = ["unshare", "-Urm", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', hosts]
    if subprocess.run([*with_hosts, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a mount namespace, for a hosts file of its own")
    old = start_server()
    port = old.address.split(":")[1]
    new = start_server("--listen", f"127.0.0.2:{port}")

    command = [*with_hosts, *reader, "--server", f"moving.test:{port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            eventually(lambda: old.log().count("status=OK") > 10)
            hosts.write_text("127.0.0.2 moving.test\n")
            old.stop()
            eventually(lambda: process.poll() is not None or new.log().count("status=OK") > 10, 60)
            assert process.poll() is None, "a read failed"
        finally:
            process.terminate()
        report = process.communicate(timeout=60)[0]
    if "loadtest" in reader:
        assert json.loads(report)["errors_by_reason"] == {}
