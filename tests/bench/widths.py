"""Select on one thread from 2^24 elements, into a reused output, against the fastest peer.

tensift, Arrow and Polars start from a packed mask. Runs are 1,000 elements long.
"""

import itertools

import numpy as np
import polars as pl
import pyarrow as pa

from tests.bench.measure import SIZE, medians, timed
from tests.bench.report import Row
from tests.bench.worker import Workers

RUN = 1000
TYPES = {
    1: (np.int8, pa.int8()),
    2: (np.int16, pa.int16()),
    4: (np.int32, pa.int32()),
    8: (np.int64, pa.int64()),
    16: (np.complex128, pa.decimal128(38)),
}


def measure(x, column, mask):
    """Our time, and the fastest peer's name and time."""
    kept = x[mask]
    bits = pa.array(mask)
    series, series_bits = pl.Series(column), pl.Series(bits)
    peers = {
        "NumPy `x[mask]`": timed(lambda: x[mask]),
        "NumPy `compress`": timed(lambda: np.compress(mask, x)),
        "Arrow `filter`": timed(lambda: column.filter(bits)),
        "Polars `filter`": timed(lambda: series.filter(series_bits)),
    }
    best = min(peers, key=lambda name: peers[name]())
    with Workers(x=x, mask=mask) as workers:
        ours = workers.start("kernels", "reused", "select", "bits", expected=kept)
        ours, theirs = medians(ours, peers[best], rounds=9)
    return ours, best, theirs


def rows():
    random = np.random.default_rng(0)
    draws = {"random": random.random(SIZE), "runs": random.random(SIZE // RUN + 1).repeat(RUN)}
    for width, (dtype, arrow_type) in TYPES.items():
        x = random.integers(0, 64, SIZE * width, np.uint8).view(dtype)
        column = pa.Array.from_buffers(arrow_type, SIZE, [None, pa.py_buffer(x)])
        for pattern, percent in itertools.product(draws, [1, 50, 99]):
            costs = measure(x, column, draws[pattern][:SIZE] < percent / 100)
            yield Row(f"width {width}, {percent}% true, {pattern}", *costs)
