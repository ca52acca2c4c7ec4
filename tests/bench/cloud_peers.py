"""Polars and numexpr, asked the questions of cloud.py.

They run as a process of their own, since they fix their number of threads on import, and the other
benchmarks want one. For each line `PEER QUESTION LAYOUT` that it reads, it prints the seconds of
one run. PEER is "numexpr" or one of Polars' engines. Each is first checked against NumPy.
"""

import functools
import os
import sys

import numexpr
import numpy as np
import polars as pl

from tests.bench import cloud
from tests.bench.measure import stopwatch


def polars_query(question, frame):
    """One lazy query, so that the optimiser sees all of it."""
    axes = [pl.col(name) for name in "xyz"]
    if question == "box":
        return frame.lazy().filter(
            axis.is_between(cloud.LOW, cloud.HIGH, closed="none") for axis in axes
        )
    if question == "mean":
        return frame.lazy().filter(axes[2] > cloud.CENTRE).select(pl.col("w").mean())
    dx, dy, dz = (axis - cloud.CENTRE for axis in axes)
    return frame.lazy().select((dx**2 + dy**2 + dz**2 < cloud.SQUARED_RADIUS).sum())


def with_polars(engine, question):
    """Polars has only columns, and its result stays in them."""
    columns = tensors("columns")
    frame = pl.DataFrame(dict(zip("xyzw", columns, strict=True)))

    def run():
        return polars_query(question, frame).collect(engine=engine)

    if question == "mean":
        np.testing.assert_allclose(run().item(), cloud.masked_mean(columns), rtol=1e-4)
    else:
        cloud.check(run().to_numpy().T, cloud.QUESTIONS[question](columns))
    return run


def with_numexpr(question, layout):
    """NumPy selects and counts: numexpr cannot select, and sums on one thread."""
    arrays = tensors(layout)
    numbers = {"low": cloud.LOW, "high": cloud.HIGH, "c": cloud.CENTRE, "r2": cloud.SQUARED_RADIUS}
    # To numexpr a literal is a double, which would widen every element.
    names = {name: np.float32(number) for name, number in numbers.items()}
    names |= zip("xyz", cloud.coordinates(arrays), strict=True)

    def box():
        text = " & ".join(f"({axis} > low) & ({axis} < high)" for axis in "xyz")
        rows = np.flatnonzero(numexpr.evaluate(text, names))
        return [array.take(rows, axis=0) for array in arrays]

    def ball():
        text = "(x - c)**2 + (y - c)**2 + (z - c)**2 < r2"
        return [np.count_nonzero(numexpr.evaluate(text, names))]

    run = box if question == "box" else ball
    cloud.check(run(), cloud.QUESTIONS[question](arrays))
    return run


@functools.cache
def tensors(layout):
    return cloud.in_layout(cloud.points(), layout)


@functools.cache
def contender(peer, question, layout):
    run = with_numexpr(question, layout) if peer == "numexpr" else with_polars(peer, question)
    return stopwatch(run)


def main():
    numexpr.set_num_threads(min(len(os.sched_getaffinity(0)), numexpr.MAX_THREADS))
    for line in sys.stdin:
        print(contender(*line.split())(), flush=True)


if __name__ == "__main__":
    main()
