"""bfloat16 and the two float8s, beside ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

from tests.arrays import BFLOAT16, DTYPES, FLOAT8S, assert_close, assert_same, noise
from tests.conformance import oracle

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def every(dtype):
    return np.arange(256, dtype=np.uint8).view(dtype)


@pytest.mark.parametrize("dtype", FLOAT8S, ids=str)
def test_casts_are_those_of_ml_dtypes(client, dtype):
    values = np.sort(every(dtype).astype(np.float64))
    ties = (values[1:] + values[:-1]) / 2
    beyond = float(ml_dtypes.finfo(dtype).max) * np.array([1.03, 1.036, 1.07, 1.08, 2, np.inf])
    for wide in (np.float16, BFLOAT16, np.float32, np.float64):
        near = np.concatenate([values, ties, beyond, -beyond]).astype(wide)
        for x in (near, np.nextafter(near, near * 2), np.nextafter(near, near * 0)):
            assert_same(client.cast(x, dtype), x.astype(dtype), any_nan=True)
        assert_same(client.cast(every(dtype), wide), every(dtype).astype(wide), any_nan=True)
    for whole in (np.arange(-600, 600), np.arange(256, dtype=np.uint8), np.array([False, True])):
        assert_same(client.cast(whole, dtype), whole.astype(dtype), any_nan=True)
    assert_same(
        client.cast(every(dtype), np.int32), oracle.cast(every(dtype).astype(float), np.int32)
    )
    assert_same(client.cast(every(dtype), bool), every(dtype).astype(bool))


@pytest.mark.parametrize("dtype", FLOAT8S, ids=str)
def test_float8_is_moved_masked_compared_and_calculated(client, dtype):
    x = every(dtype)
    t = client.put("t", x)
    assert_same(t[::-1].numpy(), x[::-1])
    assert_same(t[t > 1].numpy(), x[x > 1])
    for ufunc in (np.less, np.equal, np.add, np.multiply, np.divide):
        assert_same(ufunc(t[:, None], t).numpy(), ufunc(x[:, None], x), any_nan=True)
    for ufunc in (np.isnan, np.isfinite, np.isinf, np.signbit, np.absolute, np.negative):
        assert_same(ufunc(t).numpy(), ufunc(x), any_nan=True)
    for other in DTYPES + FLOAT8S:
        assert (t + np.ones(1, other)).dtype == (x + np.ones(1, other)).dtype, other
    t[np.isnan(t)] = 0.3
    assert_same(t.numpy(), np.where(np.isnan(x), dtype.type(0.3), x))


@pytest.mark.parametrize("dtype", [BFLOAT16, *FLOAT8S], ids=str)
def test_routines_give_the_float64_answer_rounded_once(client, dtype):
    x = noise((40, 30), dtype)
    x[3, 5] = np.nan
    t, wide = client.lazy(x), x.astype(np.float64)
    for function in (np.sum, np.nanmean, np.std, np.max, np.nanmin, np.cumsum, np.sort, np.median):
        assert_close(function(t, axis=0).numpy(), function(wide, axis=0).astype(dtype), 1)
    for function in (np.argmax, np.nanargmin, np.count_nonzero):
        assert_same(function(t, axis=1).numpy(), function(wide, axis=1))
    assert_same(np.argsort(t).numpy(), np.argsort(wide, stable=True))
    assert_same(
        oracle.untied(np.unique(t[0]).numpy()), oracle.untied(np.unique(wide[0]).astype(dtype))
    )
