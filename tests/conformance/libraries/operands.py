"""Operands for the comparisons with other libraries. `run`, beside this file, installs those."""

import numpy as np

from tests.arrays import noise

# The shapes of x and of a mask that broadcast against each other.
SHAPES = [
    ((7,), (7,)),
    ((33, 65), (33, 65)),
    ((3, 4, 5), (5,)),
    ((3, 4, 5), (4, 1)),
    ((3,), (3, 1)),
    ((2, 1, 6), (5, 1)),
    ((300, 1), (1, 300)),
]


def pairs(dtype="float32"):
    """Each pair of shapes, with masks from all false to all true."""
    for seed, (x_shape, mask_shape) in enumerate(SHAPES):
        for cut in (9, 1, 0, -9):
            yield (noise(x_shape, seed=seed) * 9).astype(dtype), noise(mask_shape, seed=99) > cut


def gradient(size):
    """Whole numbers, whose sum is the same in any order."""
    return np.random.default_rng(size).integers(-9, 10, size).astype("float32")
