"""Inputs and timing. A contender is a callable that runs once and returns the seconds it took."""

import statistics
import time

import numpy as np

SIZE = 2**24


def select_operands():
    """SIZE floats between 0 and 1, and a random mask of which half is true."""
    random = np.random.default_rng(0)
    return random.random(SIZE, np.float32), random.random(SIZE) < 0.5


def timed(call, expected=None):
    """The contender for a Python call. It is run once now, and must return `expected` if given."""
    result = call()
    if expected is not None:
        np.testing.assert_array_equal(result, expected)

    def run():
        start = time.perf_counter()
        _result = call()  # Freed after the clock stops.
        return time.perf_counter() - start

    return run


def medians(*contenders, rounds=15):
    """The contenders take turns in shuffled order, so that noise falls on all of them alike."""
    random = np.random.default_rng(0)
    times = [[] for _ in contenders]
    for _ in range(rounds):
        for i in random.permutation(len(contenders)):
            times[i].append(contenders[i]())
    return [statistics.median(column) for column in times]
