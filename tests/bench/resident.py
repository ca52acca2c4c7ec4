"""Resident float32 tensors from Python, over TCP loopback.

The first two rows have 2^24 elements, of which half pass 0.5. A patch writes one row of 1,024.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tensift
from tests.bench.measure import medians, select_operands, timed
from tests.bench.report import Row
from tests.server_process import Server

MIB = 2**20
ROW = np.ones(1024, np.float32)
READERS = 16


def filters(client):
    x, _ = select_operands()
    t = client.put("t", x)
    ours, numpy = medians(timed(lambda: t[t > 0.5].numpy(), x[x > 0.5]), timed(lambda: x[x > 0.5]))
    yield Row("`t[t > 0.5].numpy()`", ours, "NumPy's local `x[x > 0.5]`", numpy, 2)

    local = x.copy()
    clear = timed(lambda: t.__setitem__(t > 0.5, 0))
    clear_local = timed(lambda: local.__setitem__(local > 0.5, 0))
    np.testing.assert_array_equal(t.numpy(), local)

    # A run leaves nothing to clear, so each starts from x again, off the clock.
    def ours():
        client.put("t", x)
        return clear()

    def numpy():
        local[:] = x
        return clear_local()

    ours, numpy = medians(ours, numpy)
    yield Row("`t[t > 0.5] = 0`", ours, "NumPy's local `x[x > 0.5] = 0`", numpy, 10)


def put_zeros(client, name, size):
    """A table of `size` bytes, made on the server."""
    column = client.lazy(np.zeros((size // ROW.nbytes, 1), np.float32))
    return client.put(name, column * ROW)


def patch(t):
    contender = timed(lambda: t.__setitem__(7, ROW))
    np.testing.assert_array_equal(t[7].numpy(), ROW)
    return contender


def patches(client):
    tables = put_zeros(client, "large", 1024 * MIB), put_zeros(client, "small", MIB)
    large, small = medians(*map(patch, tables), rounds=201)
    yield Row("patch at 1 GiB", large, "the same at 1 MiB", small, 0.8)


def patches_under_readers(client, size):
    """There is no room for a copy of the tensor, so a patch that made one would raise."""
    t = put_zeros(client, "t", size)
    query = (t[:, 2] > 0.5).count_nonzero()
    done = threading.Event()

    def read():
        while not done.is_set():
            query.numpy()

    with ThreadPoolExecutor(READERS) as pool:
        readers = [pool.submit(read) for _ in range(READERS)]
        try:
            ours, theirs = medians(patch(t), timed(query.numpy), rounds=51)
        finally:
            done.set()
        for reader in readers:
            reader.result()
    case = f"patch under {READERS} readers, 70% of memory"
    yield Row(case, ours, "a reader's query of one column", theirs)


def rows():
    with (
        Server("--in-memory", "--device", "cpu", "--memory-limit", "4GiB") as server,
        tensift.Client(server.address) as client,
    ):
        yield from filters(client)
        yield from patches(client)
    with (
        Server("--in-memory", "--device", "cpu", "--memory-limit", "1000MiB") as server,
        tensift.Client(server.address) as client,
    ):
        yield from patches_under_readers(client, 700 * MIB)
