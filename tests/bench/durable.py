"""Durable float32 tensors, against the same server with `--in-memory`, from Python.

The data folder is in the system's temporary folder. A patch writes one row of 1,024. The rows that
say *on average* count every write of a series, and so include the folding that it causes.
"""

import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import tensift
from tests.bench.measure import medians, noise, select_operands, stopwatch, timed, turns
from tests.bench.report import Row
from tests.bench.resident import MIB, ROW, patch, put_zeros
from tests.server_process import Server

FLAGS = "--device", "cpu", "--memory-limit", "4GiB", "--log-requests", "failed"
PEER = "in memory"
WRITERS = 16
PATCHES = 1_000_000


def patches(clients):
    contenders = [patch(put_zeros(client, "t", 64 * MIB)) for client in clients]
    ours, theirs = turns(*contenders, rounds=2001)
    yield Row("one patch", np.median(ours), PEER, np.median(theirs), 0.5, "µs")


def add(address, count):
    with tensift.Client(address) as client:
        t = client["t"]
        for _ in range(count):
            t[7] += 1


def shared_counter(clients):
    """Each writer is a process, so that Python's lock does not set the pace."""
    each, rounds = 100, 9
    with ProcessPoolExecutor(WRITERS, get_context("forkserver")) as pool:

        def writers(client):
            put_zeros(client, "t", MIB)
            return timed(lambda: list(pool.map(add, [client.address] * WRITERS, [each] * WRITERS)))

        ours, theirs = medians(*map(writers, clients), rounds=rounds)
    for client in clients:
        assert client["t"][7, 0].item() == WRITERS * each * (rounds + 1)
    count = WRITERS * each
    yield Row(
        f"`t[7] += 1` from {WRITERS} writers, each", ours / count, PEER, theirs / count, 0.5, "µs"
    )


def masked_fill(clients):
    x, _ = select_operands()

    def clear(client):
        """A run leaves nothing to clear, so each starts from x again, off the clock."""
        t = client.put("t", x)
        return stopwatch(lambda: t.__setitem__(t > 0.5, 0))()

    ours, theirs = medians(*(lambda client=client: clear(client) for client in clients))
    np.testing.assert_array_equal(clients[0]["t"].numpy(), np.where(x > 0.5, 0, x))
    yield Row("`t[t > 0.5] = 0` on 64 MiB", ours, PEER, theirs, 1 / 3)

    def series(t):
        for _ in range(20):
            t[t > 0.5] = 1

    handles = [client.put("t", x) for client in clients]
    ours, theirs = medians(*(timed(lambda t=t: series(t)) for t in handles), rounds=5)
    yield Row("`t[t > 0.5] = 1` again and again, on average", ours / 20, PEER, theirs / 20)


def large_put(clients):
    x = np.random.default_rng(0).random(64 * MIB, np.float32)

    def write_and_sync():
        with tempfile.TemporaryFile() as file:
            start = time.perf_counter()
            file.write(x)
            file.flush()
            os.fsync(file.fileno())
            return time.perf_counter() - start

    puts = (timed(lambda client=client: client.put("t", x).name) for client in clients)
    ours, theirs, plain = medians(*puts, write_and_sync, rounds=9)
    yield Row(
        "a put of 256 MiB", ours, f"{PEER}, plus a plain write and sync", theirs + plain, 1 / 1.5
    )


def reads(clients):
    tables = [put_zeros(client, "t", 64 * MIB) for client in clients]
    ours, theirs = turns(*(timed(lambda t=t: t[7].numpy(), 0 * ROW) for t in tables), rounds=2001)
    yield Row(
        "reading one row", np.median(ours), PEER, np.median(theirs), 1, "µs", noise(ours, theirs)
    )


def seconds_to_start(folder):
    start = time.perf_counter()
    server = Server(*FLAGS, "--data-dir", folder)
    seconds = time.perf_counter() - start
    server.kill()
    return seconds


def long_life():
    """Each request patches one row of each tensor."""
    names, size = [f"t{i}" for i in range(50)], 4 * MIB
    with tempfile.TemporaryDirectory() as patched, tempfile.TemporaryDirectory() as fresh:
        for folder, count in (fresh, 0), (patched, PATCHES):
            with (
                Server(*FLAGS, "--data-dir", folder) as server,
                tensift.Client(server.address) as client,
            ):
                for name in names:
                    put_zeros(client, name, size)
                for i in range(count // len(names)):
                    row = client.lazy(ROW * i)
                    client.execute(
                        put={name: client.resident(name).setitem(i % 1024, row) for name in names}
                    )
                server.kill()
        taken = sum(file.stat().st_size for file in Path(patched).iterdir())
        limit = 3 * size * len(names) + 256 * MIB
        yield Row(
            "the folder after a million patches",
            taken,
            "3 times the tensors, plus 256 MiB",
            limit,
            1,
            "MiB",
        )
        ours, theirs = medians(
            lambda: seconds_to_start(patched), lambda: seconds_to_start(fresh), rounds=5
        )
        yield Row(
            "a start after those and a kill",
            ours,
            "twice a start with no patches, plus 1 s",
            2 * theirs + 1,
            1,
        )


def rows():
    with (
        Server(*FLAGS) as durable,
        Server(*FLAGS, "--in-memory") as in_memory,
        tensift.Client(durable.address) as first,
        tensift.Client(in_memory.address) as second,
    ):
        for measure in patches, shared_counter, masked_fill, large_put, reads:
            yield from measure([first, second])
    yield from long_life()
