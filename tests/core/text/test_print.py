"""Tensors print as the installed NumPy prints them."""

import numpy as np
import pytest

SHAPES = [(), (1,), (2,), (3,), (40,), (0, 3), (3, 4), (2, 30), (2, 2, 2, 9), (1,) * 40 + (3,)]
LARGE_SHAPES = [(1000,), (1001,), (6, 200), (200, 6), (7, 2, 7, 11)]
SPECIAL = [0.0, -0.0, np.nan, np.inf, -np.inf, 1e-4, 1, 1e3, 1e6, 1e8, 1e16, 2.0**-24, 1e-310]


def floats(rng, shape):
    scale = 10.0 ** rng.choice([0, 0, 0, 1, 2, -3, -4, 5, 7, -9, 15, 30, -100])
    x = rng.uniform(rng.choice([-9, 1]), 9, shape).round(rng.choice([0, 1, 3, 17])) * scale
    return np.where(rng.random(shape) < rng.choice([0, 0, 0.3, 1]), rng.choice(SPECIAL, shape), x)


def sample(rng, dtype, shape):
    if dtype.kind in "biu":
        bits = rng.integers(-(2**63), 2**63, shape) >> rng.integers(64, size=shape)
        return np.asarray(bits >> rng.choice([0, 50])).astype(dtype)
    x = np.asarray(floats(rng, shape)).astype(dtype)
    if dtype.kind == "c":
        x.imag = floats(rng, shape)
    return x


def check(driver, tmp_path, arrays):
    np.savez(tmp_path / "in.npz", *arrays)
    assert driver(tmp_path / "in.npz").split("\f")[:-1] == [str(array) for array in arrays]


@pytest.mark.filterwarnings("ignore:overflow")
def test_random_arrays(driver, tmp_path, dtype):
    rng = np.random.default_rng(7)
    check(driver, tmp_path, [sample(rng, dtype, shape) for shape in SHAPES * 40 + LARGE_SHAPES])


def test_float16_has_its_shortest_digits(driver, tmp_path):
    """At a power of two the neighbours are at unequal distances."""
    bits = np.r_[0:0x7C00:0x400, 1:0x7C00:23].astype("uint16")
    check(driver, tmp_path, [np.array(x, ndmin=n) for x in bits.view("float16") for n in (0, 1)])
