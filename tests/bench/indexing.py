"""Indexing 2^24 float32 elements through the server's operations, on one thread.

Each read is measured twice: into reused memory, as a running server has, against NumPy writing to
`out`; and into fresh memory, against NumPy's plain spelling. The target is 1.
"""

import numpy as np

from tests.bench.measure import SIZE, noise, one_core, select_operands, timed, turns
from tests.bench.report import Cell, Row, figure
from tests.bench.worker import Workers


def compared(line, column, ours, numpy):
    cost = np.median(ours)
    cell = Cell(line, column, f"({figure(cost * 1e3)} ms)")
    spread = noise(ours, numpy)
    return Row("Against NumPy", cost, "NumPy", np.median(numpy), 1, noise=spread, cell=cell)


def read(case, text, x, key, into, **operands):
    """`text` spells `key`, and `into(out)` is NumPy's way to read the same into an array."""
    expected = x[key]
    out = np.empty(expected.shape, x.dtype)
    is_view = np.shares_memory(expected, x)
    with one_core(), Workers(x=x, **operands) as workers:
        reused, numpy_reused, fresh, numpy_fresh = turns(
            workers.start("indexing", "reused", text, expected=expected),
            timed(lambda: into(out)),
            workers.start("indexing", "fresh", text, expected=expected),
            timed(lambda: x[key].copy() if is_view else x[key]),
            rounds=9,
        )
    np.testing.assert_array_equal(out, expected)
    yield compared(f"{case} `x[{text}]`", "reused", reused, numpy_reused)
    yield compared(f"{case} `x[{text}]`", "fresh", fresh, numpy_fresh)


def sliced(case, text, x, key):
    return read(case, text, x, key, lambda out: np.copyto(out, x[key]))


def gathered(case, x, i):
    # In its default mode, take goes through a buffer.
    return read(case, "i", x, i, lambda out: x.take(i, 0, out, "wrap"), i=i)


def masked(case, text, x, m, axis):
    key = (slice(None),) * axis + (m,)
    return read(case, text, x, key, lambda out: x.take(m.nonzero()[0], axis, out, "wrap"), m=m)


def scattered(x, i, values):
    with one_core(), Workers(x=x, i=i, values=values) as workers:
        numpy = timed(lambda: x.__setitem__(i, values))
        ours = workers.start("indexing", "reused", "i", "values", expected=x)
        ours, numpy = turns(ours, numpy, rounds=9)
    yield compared("scatter `x[i] = values`", "reused", ours, numpy)


def rows():
    random = np.random.default_rng(1)
    x, mask = select_operands()
    square, table, points = (x.reshape(-1, columns) for columns in (4096, 64, 4))
    anywhere = random.integers(SIZE, size=SIZE)
    yield from sliced("strided", "::2", x, np.s_[::2])
    yield from sliced("reversed", "::-1", x, np.s_[::-1])
    yield from gathered("row gather, 64 columns", table, random.permutation(len(table)))
    yield from gathered("random gather", x, anywhere)
    yield from scattered(x.copy(), anywhere, x)
    yield from masked("row mask, 4 columns", "m", points, mask[: len(points)], 0)
    yield from masked("row mask, 4,096 columns", "m", square, mask[:4096], 0)
    yield from masked("column mask, 4,096 columns", ":, m", square, mask[:4096], 1)
