"""Select on one thread from 2^24 elements of each width. Runs are 1,000 elements long.

Each peer runs once, and those within twice the fastest then take turns with tensift. A cell is the
ratio to the best of them, with its initial: NumPy, Torch, Arrow or Polars. The target is 1, less
the noise.

The other grids have tensift's time in brackets. One is the ratio to only reading x and the packed
mask, and its target is 0.85. The other counts the bytes of x, the packed mask and the result in a
second, over those that a 64 MiB `memcpy` reads and writes. Its target is 0.8.
"""

import ctypes
import functools
import itertools

import numpy as np

from tests.bench import peers
from tests.bench.measure import SHARE_OF_READING, SIZE, noise, one_core, reading, timed, turns
from tests.bench.report import Cell, Row, figure
from tests.bench.worker import Workers

RUN = 1000
COPY_BYTES = 64 * 2**20
DTYPES = [np.int8, np.int16, np.int32, np.int64, np.complex128]


def memcpy():
    source, target = (np.ones(COPY_BYTES, np.uint8) for _ in range(2))
    return timed(lambda: ctypes.memmove(target.ctypes.data, source.ctypes.data, COPY_BYTES))


def finalists(rivals):
    times = [peer.run() for peer in rivals]
    return [peer for peer, time in zip(rivals, times, strict=True) if time <= 2 * min(times)]


def against_peers(start, memory, rivals, cell):
    """The row of the peer that tensift leads by least, each from the same form of mask."""
    rivals = finalists(rivals)
    ours = {peer.mask: start(memory, peer.mask) for peer in rivals}
    rounds = 11 if memory == "reused" else 5
    times = turns(*ours.values(), *(peer.run for peer in rivals), rounds=rounds)
    times = dict(zip([*ours, *rivals], times, strict=True))

    def row(peer):
        mine, theirs = times[peer.mask], times[peer]
        return Row(
            f"{memory.capitalize()} output, against the best peer",
            np.median(mine),
            peer.name,
            np.median(theirs),
            target=1,
            noise=noise(mine, theirs),
            cell=cell._replace(note=peer.name.removeprefix("Py")[0]),
        )

    return min(map(row, rivals), key=lambda row: row.ratio)


def against_reading(ours, x, mask, cell):
    ours, limit = np.median(turns(ours, reading(x, np.packbits(mask)), rounds=9), axis=1)
    cell = cell._replace(note=f"({figure(ours * 1e3)} ms)")
    case = "Reused output, against only reading"
    return Row(case, ours, "only reading", limit, SHARE_OF_READING, cell=cell)


def against_memcpy(ours, moved, cell, target):
    ours, theirs = np.median(turns(ours, memcpy(), rounds=9), axis=1)
    theirs *= moved / (2 * COPY_BYTES)
    cell = cell._replace(note=f"({figure(ours * 1e3)} ms)")
    return Row("Reused output, against `memcpy`", ours, "`memcpy`", theirs, target, cell=cell)


def case(x, mask, percent, pattern):
    kept = x[mask]
    cell = Cell(f"{x.itemsize}-byte", f"{percent}% {pattern}")
    with one_core(), Workers(x=x, mask=mask) as workers:

        @functools.cache
        def start(memory, form):
            return workers.start("kernels", memory, "select", form, expected=kept)

        for memory, rivals in peers.selects(x, mask, kept.size).items():
            yield against_peers(start, memory, rivals, cell)
        if (percent, pattern) == (50, "random"):
            yield against_reading(start("reused", "bits"), x, mask, cell)
        if percent >= 50:
            moved = x.nbytes + x.size / 8 + kept.nbytes
            yield against_memcpy(start("reused", "bits"), moved, cell, 0.8)


def rows():
    random = np.random.default_rng(0)
    draws = {"random": random.random(SIZE), "runs": random.random(SIZE // RUN + 1).repeat(RUN)}
    for dtype in DTYPES:
        # Bytes below 64 are a valid decimal and no NaN.
        x = random.integers(0, 64, SIZE * np.dtype(dtype).itemsize, np.uint8).view(dtype)
        for pattern, percent in itertools.product(draws, [1, 50, 99]):
            yield from case(x, draws[pattern][:SIZE] < percent / 100, percent, pattern)
