"""Every function of the table against NumPy, for every pair of dtypes and of special values."""

import functools
import math

import ml_dtypes
import numpy as np
import pytest

import tensift
from tensift._operations import REAL_ONLY
from tests.arrays import DTYPES, FLOATS, INTEGERS
from tests.conformance import oracle
from tests.conformance.strategies import outcome

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

REAL_DTYPES = [dtype for dtype in DTYPES if dtype.kind != "c"]
NUMBERS = [True, 0, -1, 3, 200, 2**40, 0.0, -0.0, 0.1, 1e300, -math.inf, math.nan]


@functools.cache
def specials(dtype):
    if dtype in FLOATS:
        info = ml_dtypes.finfo(dtype)
        edges = map(float, [info.smallest_subnormal, info.tiny, info.eps, info.max])
        sizes = [0, 0.1, 1, 2, 9, *edges, math.inf]
        return np.array([*sizes, *(-float(size) for size in sizes), math.nan]).astype(dtype)
    if dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [low, low + 1, -2, -1, 0, 1, 2, 9, high // 2 + 1, high - 1, high]
        return np.array([value for value in values if value >= low], dtype)
    return np.array([False, True])


def check(client, ufunc, calls):
    """Each call is a tuple of operands. All that NumPy takes go in one request."""
    taken = []
    for operands in calls:
        lazy = ufunc(*(x if oracle.is_weak(x) else client.lazy(x) for x in operands))
        assert isinstance(lazy, tensift.Tensor)
        if refusal := outcome(lambda operands=operands: oracle.elementwise(ufunc, *operands))[1]:
            with pytest.raises(refusal):
                lazy.numpy()
        else:
            taken.append((lazy, operands))
    results = client.execute(*(lazy for lazy, _ in taken)).outputs if taken else ()
    for result, (_, operands) in zip(results, taken, strict=True):
        oracle.assert_result(ufunc, result, operands)


def calls_on(ufunc, dtype):
    a = specials(dtype)
    if ufunc.nin == 1:
        yield (np.resize(a, 131),)  # Each value meets whole vectors, and some a tail.
        return
    for other in REAL_DTYPES:
        yield a[:, None], specials(other)
    yield a[:, None], a[a >= 0]  # An integer has no negative power.
    for number in NUMBERS:
        yield from ((a, number), (number, a))


@pytest.mark.parametrize("ufunc", oracle.FUNCTIONS, ids=lambda ufunc: ufunc.__name__)
def test_special_values(client, ufunc):
    for dtype in REAL_DTYPES:
        check(client, ufunc, calls_on(ufunc, dtype))


@pytest.mark.parametrize("dtype", [dtype for dtype in REAL_DTYPES if dtype.itemsize == 2], ids=str)
def test_functions_of_one_operand_on_every_16_bit_value(client, dtype):
    values = np.arange(2**16, dtype=np.uint16).view(dtype)
    for ufunc in oracle.FUNCTIONS:
        if ufunc.nin == 1:
            check(client, ufunc, [(values if ufunc in oracle.EXACT else values[::13],)])


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_arithmetic(client, dtype):
    parts = np.array([0, -0.0, 1, -2, 0.3, 7.25, math.inf, math.nan])
    z = np.stack(np.broadcast_arrays(parts[:, None], parts), -1).view(complex).ravel().astype(dtype)
    for ufunc in oracle.FUNCTIONS:
        if ufunc.__name__ not in REAL_ONLY:
            binary = [(z[:, None], z), (z, 2), (z, 0.5), (1j, z), (z, parts[:, None])]
            check(client, ufunc, binary if ufunc.nin == 2 else [(z,)])
