"""Every function of the table against NumPy, for every pair of dtypes and of special values."""

import functools
import math

import ml_dtypes
import numpy as np
import pytest

import tensift
from tests.arrays import DTYPES, FLOATS, INTEGERS, assert_same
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


def check(client, ufunc, *operands):
    expected, refusal = outcome(lambda: oracle.elementwise(ufunc, *operands))
    lazy = ufunc(*(x if oracle.is_weak(x) else client.lazy(x) for x in operands))
    assert isinstance(lazy, tensift.Tensor)
    if refusal:
        with pytest.raises(refusal):
            lazy.numpy()
    else:
        ours, numpys = (oracle.untied(ufunc, result) for result in (lazy.numpy(), expected))
        assert_same(ours, numpys, any_nan=True)


@pytest.mark.parametrize("dtype", REAL_DTYPES, ids=str)
@pytest.mark.parametrize("ufunc", oracle.FUNCTIONS, ids=lambda ufunc: ufunc.__name__)
def test_special_values(client, ufunc, dtype):
    a = specials(dtype)
    if ufunc.nin == 1:
        check(client, ufunc, np.resize(a, 131))  # Each value meets whole vectors, and some a tail.
        return
    for other in REAL_DTYPES:
        check(client, ufunc, a[:, None], specials(other))
    for number in NUMBERS:
        check(client, ufunc, a, number)
        check(client, ufunc, number, a)


@pytest.mark.parametrize("dtype", [dtype for dtype in REAL_DTYPES if dtype.itemsize == 2], ids=str)
def test_functions_of_one_operand_on_every_16_bit_value(client, dtype):
    for ufunc in oracle.FUNCTIONS:
        if ufunc.nin == 1:
            check(client, ufunc, np.arange(2**16, dtype=np.uint16).view(dtype))
