"""Arrays for the Python tests, and the comparison that they all use."""

import math

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOAT8S = [np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)]
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [np.dtype("float32"), np.dtype("float64"), np.dtype("float16"), BFLOAT16]
DTYPES = [*FLOATS, *INTEGERS, np.dtype(bool), np.dtype("complex64"), np.dtype("complex128")]


def ar(*shape):
    return np.arange(math.prod(shape)).reshape(shape)


def noise(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).standard_normal(shape, "float32").astype(dtype)


def _one_nan(array):
    parts = np.ascontiguousarray(array).reshape(-1)
    parts = parts.view(parts.real.dtype).copy()
    with np.errstate(invalid="ignore"):
        parts[parts != parts] = parts.dtype.type(np.nan if parts.dtype in FLOATS + FLOAT8S else 0)
    return parts


def assert_same(actual, expected, any_nan=False):
    """The same dtype, shape and bytes. With `any_nan`, a NaN's sign and payload are free."""
    expected = np.asarray(expected)
    assert isinstance(actual, np.ndarray)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if any_nan:
        actual, expected = _one_nan(actual), _one_nan(expected)
    if actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(actual, expected)  # For its message.
        raise AssertionError(f"equal values with different bits: {actual!r} and {expected!r}")


def assert_close(actual, expected, places=4):
    """The same dtype, shape, infinities and NaNs, and the rest within so many last places.

    Those of a complex number are its magnitude's.
    """
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype not in FLOATS + FLOAT8S and expected.dtype.kind != "c":
        return assert_same(actual, expected)
    info = ml_dtypes.finfo(expected.dtype)
    wide = np.clongdouble if expected.dtype.kind == "c" else np.longdouble
    with np.errstate(all="ignore"):
        ours, theirs = (
            x.astype(np.result_type(x, np.float32)).astype(wide) for x in (actual, expected)
        )
        allowed = places * np.maximum(abs(theirs) * float(info.eps), float(info.smallest_subnormal))
        is_close = np.isfinite(theirs) & (abs(ours - theirs) <= allowed)
    return assert_same(np.where(is_close, expected, actual), expected, any_nan=True)
