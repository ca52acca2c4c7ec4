"""Resident float32 tensors from Python, over TCP loopback.

The first two rows have 2^24 elements, of which half pass 0.5. A patch writes one row of 1,024,
and an append 512 such rows, after which the tensor of 1 MiB is put again. Appends are given as
means, since only some of them make a tensor move. A watcher's time runs from the start of a write
until it has the row, so it includes the write. That row's two calls each follow a pause of 5 ms.
"""

import contextlib
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tensift
from tensift._wire import SERVICE
from tests.bench.measure import medians, select_operands, stopwatch, timed, turns
from tests.bench.report import Row
from tests.e2e.wire import Caller, message
from tests.server_process import Server

MIB = 2**20
ROW = np.ones(1024, np.float32)
SWEEP = np.tile(ROW, (512, 1))
READERS = 16
WATCHERS = 1000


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


def append(t):
    return timed(lambda: t.append(SWEEP))


def appends(client, label):
    large, small = put_zeros(client, "large", 1024 * MIB), client.resident("small")

    def to_small():
        put_zeros(client, "small", MIB)
        return stopwatch(lambda: small.append(SWEEP))()

    ours, theirs = turns(append(large), to_small, rounds=100).mean(axis=1)
    np.testing.assert_array_equal(large[-len(SWEEP) :].numpy(), SWEEP)
    yield Row(f"append 2 MiB at 1 GiB, {label}", ours, "the same at 1 MiB", theirs, 0.8)


def appends_at_the_limit(client):
    """There is no room for a copy of `t`, so an append that made one would raise."""
    small = put_zeros(client, "small", MIB)
    ours, theirs = turns(append(client["t"]), append(small), rounds=10).mean(axis=1)
    yield Row("append 2 MiB, 70% of memory", ours, "the same from 1 MiB", theirs)


@contextlib.contextmanager
def idle_watchers(client, count):
    """Each has a tensor of its own, and a stream that has had its first answer."""
    with contextlib.ExitStack() as stack:
        calls = []
        for number in range(count):
            if number % 100 == 0:
                channel = stack.enter_context(Caller(client.address)).channel
            name = client.put(f"watched/{number}", ROW).name
            request = message("WatchRequest", program={"steps": [{"load": {"name": name}}]})
            watch = channel.unary_stream(f"/{SERVICE}/Watch")
            calls.append(watch(request.SerializeToString(), timeout=600))
            next(calls[-1])
        yield
        assert all(call.is_active() for call in calls)


def writes_beside_watchers(client, unwatched):
    tables = (put_zeros(each, "small", MIB) for each in (client, unwatched))
    with idle_watchers(client, WATCHERS):
        ours, theirs = medians(*map(patch, tables), rounds=1001)
    yield Row(f"patch beside {WATCHERS:,} watchers", ours, "on a server with none", theirs, 0.95)


def hearing(client):
    t = put_zeros(client, "small", MIB)
    answers, values = client.watch(t[7], timeout=60), itertools.count(1)
    next(answers)

    def hear(value):
        np.testing.assert_equal(next(answers).outputs[0][0], value)
        return time.perf_counter()

    def write_and_hear():
        heard = pool.submit(hear, value := next(values))
        time.sleep(0.005)  # For the watcher to be waiting.
        start = time.perf_counter()
        t[7] = value
        return heard.result() - start

    def read():
        time.sleep(0.005)
        return stopwatch(lambda: t[7].numpy())()

    with ThreadPoolExecutor(1) as pool:
        ours, theirs = medians(write_and_hear, read, rounds=201)
    yield Row("a patch, until a watcher has it", ours, "reading the row", theirs, 0.5)


@contextlib.contextmanager
def connected(memory_limit, *flags):
    with (
        Server("--device", "cpu", "--memory-limit", memory_limit, *flags) as server,
        tensift.Client(server.address) as client,
    ):
        yield client


def rows():
    with connected("4GiB", "--in-memory") as client:
        yield from filters(client)
        yield from patches(client)
        yield from appends(client, "in memory")
    with connected("4GiB") as client:
        yield from appends(client, "durable")
    with connected("1000MiB", "--in-memory") as client:
        yield from patches_under_readers(client, 700 * MIB)
        yield from appends_at_the_limit(client)
    with connected("1GiB", "--in-memory") as client, connected("1GiB", "--in-memory") as unwatched:
        yield from writes_beside_watchers(client, unwatched)
        yield from hearing(unwatched)
