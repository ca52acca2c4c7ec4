"""A resident table of 2^23 rows of 4 float32 (128 MiB), asked from Python over TCP loopback.

*Box* fetches the rows whose first three columns are each in (0.4, 0.6), and *ball* counts those
within 0.1 of the centre. On *columns* the table is four tensors. The peers run in the process that
holds their data. Polars has its own columns, its lazy API and the faster of its two engines; it and
numexpr have every core, as tensift has. Memory is the request's peak less its result. `m` is
`t > 0.5`, which the write itself computes. *Masked mean* is that of the last column where the third
passes 0.5. *One read* is a count of a comparison that is false everywhere, which does nothing but
read the table. `c` is one column, as a tensor of its own, and `k` a label below 20 for each row.
"""

import contextlib
import os
import subprocess
import sys

import numpy as np

import tensift
from tests.bench import cloud
from tests.bench.measure import medians, stopwatch
from tests.bench.report import Row
from tests.server_process import Server

MEMORY_ALLOWED = cloud.ROWS // 8 + 8 * 2**20
POLARS_ENGINES = ["in-memory", "streaming"]
SCALE = 10


@contextlib.contextmanager
def peers_on_every_core():
    """Yields what makes a contender from a line for cloud_peers.py."""
    limits = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS")
    with subprocess.Popen(
        [sys.executable, "-m", "tests.bench.cloud_peers"],
        env={name: value for name, value in os.environ.items() if name not in limits},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def contender(*words):
            def run():
                print(*words, file=process.stdin, flush=True)
                if answer := process.stdout.readline():
                    return float(answer)
                raise RuntimeError(f"{' '.join(words)} ended with code {process.wait()}")

            run()
            return run

        yield contender


def asking(client, question, tensors, expected):
    """The contender, whose time includes building the expression, and its first reply."""

    def ask():
        return client.execute(*question(tensors))

    reply = ask()
    cloud.check(reply.outputs, expected)
    return stopwatch(ask), reply


def questions(client, peer, table, layout):
    arrays = cloud.in_layout(table, layout)
    tensors = [client.put(f"{layout}/{i}", array) for i, array in enumerate(arrays)]
    for name, question in cloud.QUESTIONS.items():
        ours, reply = asking(client, question, tensors, question(arrays))
        ours, numpy, numexpr, *polars = medians(
            ours,
            stopwatch(lambda question=question: question(arrays)),
            *(peer(library, name, layout) for library in ["numexpr", *POLARS_ENGINES]),
        )
        case = f"{name}, on {layout}"
        yield Row(case, ours, "Polars", min(polars), 1)
        yield Row(case, ours, "numexpr", numexpr, 3)
        yield Row(case, ours, "NumPy", numpy)
        beyond = reply.stats.peak_bytes - sum(output.nbytes for output in reply.outputs)
        allowed = "the mask's bits + 8 MiB"
        yield Row(f"{case}: memory", max(beyond, 1), allowed, MEMORY_ALLOWED, 1, unit="MiB")
    ours = checked(client, cloud.masked_mean, tensors, arrays)
    ours, *polars = medians(ours, *(peer(engine, "mean", layout) for engine in POLARS_ENGINES))
    yield Row(
        f"masked mean, on {layout}", ours, "Polars", min(polars), 0.7 if layout == "rows" else 1
    )


def checked(client, question, tensors, arrays):
    """The contender for a question whose answer is close to NumPy's in float64."""
    exact = question([x.astype(np.float64) if x.dtype.kind == "f" else x for x in arrays])
    for ours, expected in zip(client.execute(*question(tensors)).outputs, exact, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-6)
    return stopwatch(lambda: client.execute(*question(tensors)))


def reductions(client, table):
    t = client.put("t", table)
    read = checked(client, lambda ts: [np.count_nonzero(ts[0] > 1)], [t], [table])
    wide = (table.size // 4096, 4096)
    for function in (np.sum, np.max):
        for shape, axis in [
            (table.shape, None),
            (table.shape, 0),
            (table.shape, 1),
            (wide, 0),
            (wide, 1),
        ]:

            def question(tensors, function=function, shape=shape, axis=axis):
                answer = function(tensors[0].reshape(shape), axis)
                # A result for each row is reduced in turn, or its download would be the measure.
                return [function(answer) if axis == 1 and shape[1] == 4 else answer]

            ours, one_read = medians(checked(client, question, [t], [table]), read)
            case = f"`{function.__name__}(axis={axis})`, on rows of {shape[1]}"
            yield Row(case, ours, "one read", one_read, 0.8)


def top_100(c):
    if isinstance(c, tensift.Tensor):
        return c.topk(100).values
    return np.sort(c[np.argpartition(c, -100)[-100:]])[::-1]


# Each with its target against NumPy. Of a sort, only a sample travels.
RANKINGS = {
    "the top 100 of `c`": (lambda c, k: top_100(c), 3),
    "`bincount(k, c)`": (lambda c, k: np.bincount(k, c), 3),
    "`sort(c)`": (lambda c, k: np.sort(c)[::1024], 1),
    "`median(c)`": (lambda c, k: np.median(c), 1),
}


def rankings(client, table):
    arrays = [table[:, 0].copy(), (table[:, 1] * 20).astype(np.int64)]
    tensors = [client.put(name, array) for name, array in zip("ck", arrays, strict=True)]
    for case, (ask, target) in RANKINGS.items():
        ours, numpy = medians(
            checked(client, lambda operands, ask=ask: [ask(*operands)], tensors, arrays),
            stopwatch(lambda ask=ask: ask(*arrays)),
        )
        yield Row(case, ours, "NumPy", numpy, target)


def double(t):
    t *= 2


def double_column(t):
    t[:, 2] *= 2


def increment_masked(t):
    t[t > 0.5] += 1


def clear_masked(t):
    t[t > 0.5] = 0


WRITES = {"`t *= 2`": double, "`t[:, 2] *= 2`": double_column, "`t[m] += 1`": increment_masked}


def writing(write, t, start):
    """The contender for a write to t, which is set to `start` before each run, off the clock."""
    clocked = stopwatch(lambda: write(t))

    def run():
        t[...] = start * 1  # New elements: a write to shared ones would first copy them.
        return clocked()

    return run


def checked_writing(write, t, start, table):
    """The same for a resident t, whose last rows are the table's."""
    run, expected = writing(write, t, start), table.copy()
    run()
    write(expected)
    np.testing.assert_array_equal(t[-len(table) :].numpy(), expected)
    return run


def writes(client, table):
    start, t, local = client.put("start", table), client.put("t", table), table.copy()
    for case, write in WRITES.items():
        ours = checked_writing(write, t, start, table)
        if write is increment_masked:
            ours, clearing = medians(ours, checked_writing(clear_masked, t, start, table))
            yield Row(case, ours, "`t[m] = 0`", clearing, 1 / 1.5)
        else:
            ours, numpy = medians(ours, writing(write, local, table))
            yield Row(case, ours, "NumPy, on a local array", numpy, 1)


def scaling(client, table):
    small_start = client.put("start", table)
    large_start = client.put(
        "large start", small_start.broadcast_to((SCALE, *table.shape)).reshape(-1, 4)
    )

    def row(case, large, small):
        large, small = medians(large, small, rounds=9)
        case = f"{case} at {SCALE} times the rows, time for each 2^23"
        return Row(case, large / SCALE, "2^23 rows", small, 1 / 1.25)

    for name, question in cloud.QUESTIONS.items():
        [once] = question([table])
        repeated = np.tile(once, (SCALE, 1)) if np.ndim(once) else once * SCALE
        large, _ = asking(client, question, [large_start], [repeated])
        small, _ = asking(client, question, [small_start], [once])
        yield row(name, large, small)
    large, small = client.put("large", large_start * 1), client.put("t", table)
    for case, write in WRITES.items():
        yield row(
            case,
            checked_writing(write, large, large_start, table),
            checked_writing(write, small, small_start, table),
        )


def rows():
    table = cloud.points()
    with (
        Server("--in-memory", "--device", "cpu", "--memory-limit", "8GiB") as server,
        tensift.Client(server.address) as client,
    ):
        with peers_on_every_core() as peer:
            for layout in ("rows", "columns"):
                yield from questions(client, peer, table, layout)
        yield from reductions(client, table)
        yield from rankings(client, table)
        yield from writes(client, table)
        yield from scaling(client, table)
