"""Reductions and functions where a simple way goes wrong, and NumPy's own sometimes does."""

import math
from fractions import Fraction
from math import inf, nan

import numpy as np
import pytest
from numpy import array

from tests.arrays import BFLOAT16, DTYPES, FLOAT8S, assert_same, noise

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

E4M3 = FLOAT8S[0]
LEAST = array([-(2**31)], "int32")

# An operand, what is asked of it, and the answer.
CASES = {
    "float16 sums do not stall": (
        np.ones((2500, 2), "float16"),
        lambda t: t.sum(0),
        array([2500, 2500], "float16"),
    ),
    "nor do bfloat16 sums": (np.ones(600, BFLOAT16), np.sum, array(600, BFLOAT16)),
    "nor their means": (np.ones(600, BFLOAT16), np.mean, array(1, BFLOAT16)),
    "the first NaN wins": ([2, nan, 7, nan], np.argmax, array(1)),
    "and is the maximum": ([2, nan, 7, nan], np.max, array(nan)),
    "only NaNs have no place": ([nan, nan], np.nanargmax, ValueError),
    "nothing has no maximum": (array([]), np.max, ValueError),
    "nor has an empty selection": ([1, 2], lambda t: t[t > 5].max(), ValueError),
    "nothing sums to zero": (array([]), np.sum, array(0.0)),
    "zeros tie, and NaN is last": ([-nan, 0.0, -0.0, -inf], np.argsort, array([3, 1, 2, 0])),
    "the top values": ([2, nan, 5, 5], lambda t: t.topk(2).values, array([5.0, 5])),
    "and their places": ([2, nan, 5, 5], lambda t: t.topk(2).indices, array([2, 3])),
    "an empty operand promotes": (
        [1],
        lambda t: np.concatenate([t, array([], "float32")]),
        array([1.0]),
    ),
    "members are exact": (
        array([2**60 + 1], "uint64"),
        lambda t: np.isin(t, np.arange(50) * 2**55),
        array([False]),
    ),
    "e4m3 overflows to NaN": (
        array([464, 465, inf], "float32"),
        lambda t: t.astype(E4M3),
        array([448, nan, nan], E4M3),
    ),
    "which is not finite": (array([448, nan], E4M3), np.isfinite, array([True, False])),
    "the least integer by -1": (LEAST, lambda t: t // -1, LEAST),
    "an integer by zero": ([5], lambda t: t // 0, array([0])),
    "a negative power": (array([2], "int32"), lambda t: t**-1, ValueError),
    "a computed bound": ([2, 7, 8, 9], lambda t: t[: t[0] + 1], array([2, 7, 8])),
    "a computed step": ([2, 7, 8, 9], lambda t: t[t.argmax() :: -t[0]], array([9, 7])),
    "a search of a selection": (
        [[3, 2], [1, 3]],
        lambda t: np.searchsorted([1, 2, 3], t[t > 1]),
        array([2, 1, 2]),
    ),
    "an edge is no NaN": ([1.0], lambda t: np.histogram(t, [nan, nan, 1])[0], ValueError),
    "a selection of the highest rank": (
        np.ones((2, 2, 2)),
        lambda t: t[*[None] * 62, t > 0].sum(),
        array(8.0),
    ),
    "a float8's bound may be infinite": (
        array([1, 2], E4M3),
        lambda t: t.clip(0, inf),
        array([1, 2], "float32"),
    ),
    "its norm is a float64": (np.full(9, 448, E4M3), np.linalg.norm, array(1344.0)),
    "an endless step": (0, lambda t: np.arange(0, 1, inf, like=t), array([0.0])),
    "a bool is no axis": ([[1]], lambda t: t.sum(True), TypeError),
    "a bound is an integer": ([2.0, 7], lambda t: t[: t[0]], TypeError),
    "a variance takes two passes": (array([1, 2, 3]) + 1e9, np.var, array(2 / 3)),
    "a gap does not overflow": (
        array([-100, 100], "int8"),
        lambda t: np.quantile(t, 0.25),
        array(-50.0),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_case(client, name):
    x, ask, expected = CASES[name]
    t = client.put("t", x)
    if isinstance(expected, type):
        with pytest.raises(expected):
            ask(t).numpy()
    else:
        assert_same(ask(t).numpy(), expected, any_nan=True)


def test_repeats_add_up(client):
    t = client.put("t", [0, 0])
    np.add.at(t, [0, 0, 1], 1)
    assert_same(t.numpy(), array([2, 1]))
    t[[0, 0, 1]] += 1
    assert_same(t.numpy(), array([3, 2]))


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("dtype", DTYPES + FLOAT8S, ids=str)
def test_any_dtype_accumulates_in_any_other(client, dtype):
    for other in DTYPES + FLOAT8S:
        t = client.put("t", np.ones(3, dtype))
        np.add.at(t, [1, 1], np.ones(2, other))
        assert_same(t.numpy(), array([1, 3, 1]).astype(dtype))


def test_two_requests_agree_on_one_partition(client):
    x = noise(5000)
    nearest = np.argpartition(client.put("t", x), 300)[:300]
    assert_same(client["t"][nearest].numpy(), x[nearest.numpy()])


def test_ties_do_not_make_the_top_need_more_memory(client):
    x = np.zeros(2**18, "float32")
    x[[7, 100_000, 200_001]] = 1
    reply = client.execute(client.put("t", x).topk(5).indices)
    assert_same(reply.outputs[0], array([7, 100_000, 200_001, 0, 1]))
    assert reply.stats.peak_bytes < x.nbytes / 4


def test_a_refused_power_or_index_writes_nothing(client):
    t = client.put("t", [2, 3, -1])
    with pytest.raises(ValueError, match="negative power"):
        t **= t
    with pytest.raises(IndexError):
        np.add.at(t, [0, 1, 3], 1)
    assert_same(t.numpy(), array([2, 3, -1]))


def test_the_top_of_a_long_row_is_found_from_a_sample(client):
    for x in (noise(30000), np.round(noise(30000)), np.where(noise(30000) < 3.5, nan, 1)):
        for largest in (True, False):
            places = np.argsort(-x if largest else x, stable=True)[:25]
            assert_same(client.lazy(x).topk(25, largest=largest).indices.numpy(), places)


def test_float64_sums_are_as_close_to_exact_as_pairwise_ones(client):
    random = np.random.default_rng(0)
    x = random.random((20001, 3)) * 10.0 ** random.integers(-8, 8, (20001, 3))
    t = client.put("t", x)
    exact = array([math.fsum(column) for column in x.T])
    for sums in (t.sum(0), t.T.sum(1), t.cumsum(0)[-1], t[t[:, 0] >= 0].sum(0)):
        assert np.max(abs(sums.numpy() - exact) / exact) <= 4 * np.finfo(float).eps


def test_float32_sums_are_rounded_once(client):
    x = (noise(20001) * 1000 + 1).astype(np.float32)
    exact = sum(map(Fraction, x.tolist()))
    t = client.put("t", x)
    assert_same(t.sum().numpy(), np.float32(float(exact)))
    assert_same(t.mean().numpy(), np.float32(float(exact / len(x))))
