"""Inputs and timing. A contender is a callable that runs once and returns the seconds it took."""

import contextlib
import os
import time

import numpy as np

SIZE = 2**24
SHARE_OF_READING = 0.85  # The target of a kernel against `reading` its operands.


def select_operands():
    """SIZE floats between 0 and 1, and a random mask of which half is true."""
    random = np.random.default_rng(0)
    return random.random(SIZE, np.float32), random.random(SIZE) < 0.5


@contextlib.contextmanager
def one_core():
    """Keeps this thread and the workers that it starts on one core, since cores differ in load."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def stopwatch(call):
    """The contender for a Python call."""

    def run():
        start = time.perf_counter()
        _result = call()  # Freed after the clock stops.
        return time.perf_counter() - start

    return run


def timed(call, expected=None):
    """The same, but it is run once now, and must return `expected` if given."""
    result = call()
    if expected is not None:
        np.testing.assert_array_equal(result, expected)
    return stopwatch(call)


def reading(*operands):
    """The contender that only reads its operands, which is as fast as memory lets any kernel be."""
    return timed(lambda: [operand.view(np.uint8).max() for operand in operands])


def turns(*contenders, rounds):
    """Each one's times. They take turns in shuffled order, so that noise falls on all alike."""
    random = np.random.default_rng(0)
    times = np.empty((len(contenders), rounds))
    for turn in range(rounds):
        for i in random.permutation(len(contenders)):
            times[i, turn] = contenders[i]()
    return times


def medians(*contenders, rounds=15):
    return np.median(turns(*contenders, rounds=rounds), axis=1).tolist()


def noise(ours, theirs):
    """How far, as a share, the ratio of two contenders' turns may be off at about 95% confidence.

    It is the notch of a box plot, over the logarithms of each round's ratio.
    """
    lower, upper = np.percentile(np.log(theirs / ours), [25, 75])
    return 1.58 * (upper - lower) / len(ours) ** 0.5
