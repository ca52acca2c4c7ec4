"""Each operation in NumPy. Where tensift differs on purpose, a comment says how."""

import math
import operator

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tensift._operations import ARITHMETIC, REAL_ONLY
from tests.arrays import BFLOAT16, FLOATS, INTEGERS, assert_close, assert_same

# The table of functions, as the protocol lists it.
FUNCTIONS = [getattr(np, name) for name in ARITHMETIC]
IN_PLACE = {
    np.add: operator.iadd,
    np.subtract: operator.isub,
    np.multiply: operator.imul,
    np.divide: operator.itruediv,
    np.floor_divide: operator.ifloordiv,
    np.remainder: operator.imod,
    np.bitwise_xor: operator.ixor,
    np.left_shift: operator.ilshift,
}
# These round as NumPy does, whatever the dtype. Any other does so only for integers.
EXACT = {
    *(np.add, np.subtract, np.negative, np.conjugate, np.sign, np.copysign, np.fmod, *IN_PLACE),
    *(np.minimum, np.maximum, np.fmin, np.fmax, np.floor, np.ceil, np.trunc, np.rint),
    *(np.absolute, np.square, np.sqrt, np.deg2rad, np.rad2deg),
}


def is_weak(value):
    return type(value) in (bool, int, float, complex)


def cast(x, dtype):
    x, dtype = np.asarray(x), np.dtype(dtype)
    if dtype in INTEGERS and x.real.dtype in FLOATS:
        # NumPy leaves a float outside the integer's range to the processor.
        reals = x.real.astype(float).ravel().tolist()
        wrapped = [int(real) % 2**64 if math.isfinite(real) else 0 for real in reals]
        return np.array(wrapped, np.uint64).astype(dtype).reshape(x.shape)
    if dtype == BFLOAT16 and x.dtype not in (BFLOAT16, bool):
        return _round_once_to_bfloat16(x.real)
    return x.astype(dtype)


def _round_once_to_bfloat16(x):
    """ml_dtypes rounds to float32 first. Rounding to odd there keeps the second rounding right."""
    exact = x.astype(np.longdouble)
    near = exact.astype(np.float32)
    other = np.nextafter(near, np.where(exact > near, np.inf, -np.inf).astype(np.float32))
    even = near.view(np.uint32) & 1 == 0
    return np.where(even & (exact != near), other, near).astype(BFLOAT16)


def stored(value, dtype):
    """The value as it goes into a tensor of the dtype."""
    if isinstance(value, list):
        return np.array(value, dtype)
    if not is_weak(value):
        return cast(value, dtype)
    if dtype == BFLOAT16:
        return cast(float(value), dtype)
    element = np.empty((), dtype)
    # NumPy lets a negative float wrap around in an unsigned dtype.
    element[()] = int(value) if dtype in INTEGERS else value
    return element


def promoted(*values):
    """ml_dtypes has promotion rules of its own. tensift's bfloat16 has those of float16."""
    kinds = [value if is_weak(value) else np.asarray(value).dtype for value in values]
    halves = {kind for kind in kinds if not is_weak(kind) and kind in (BFLOAT16, np.float16)}
    if BFLOAT16 not in halves:
        return np.result_type(*kinds)
    half = np.dtype(np.float32 if len(halves) == 2 else np.float16)
    result = np.result_type(*(half if kind is BFLOAT16 else kind for kind in kinds))
    return BFLOAT16 if result == np.float16 else result


def _require_bool(mask):
    if mask.dtype != bool:
        raise TypeError


def _select_one(x, mask, start_axis):
    if start_axis is None:
        x, mask = np.broadcast_arrays(x, mask)
        return x[mask]
    return x[_mask_index(x, mask, start_axis)]


def _mask_index(x, mask, start_axis):
    if not -x.ndim <= start_axis <= x.ndim:
        raise np.exceptions.AxisError(start_axis, x.ndim)
    leading = start_axis + x.ndim if start_axis < 0 else start_axis
    return (slice(None),) * leading + (mask,)


def masked_select(x, mask, start_axis=None, vmap_axes=()):
    _require_bool(mask)
    axes = normalize_axis_tuple(vmap_axes, x.ndim)
    x = np.moveaxis(x, axes, range(len(axes)))
    batch = x.shape[: len(axes)]
    one = _select_one(np.zeros(x.shape[len(axes) :], x.dtype), mask, start_axis)
    result = np.empty(batch + one.shape, x.dtype)
    for example in np.ndindex(batch):
        result[example] = _select_one(x[(*example, ...)], mask, start_axis)
    return result


def masked_select_grad(grad, mask, x_shape, start_axis=None, vmap_axes=()):
    size = math.prod(x_shape)
    sources = masked_select(np.arange(size).reshape(x_shape), mask, start_axis, vmap_axes)
    if grad.shape != sources.shape:
        raise ValueError
    total = np.zeros(size, np.float32 if grad.dtype in (BFLOAT16, np.float16) else grad.dtype)
    np.add.at(total, sources.ravel(), grad.ravel().astype(total.dtype))
    return total.astype(grad.dtype).reshape(x_shape)


def _unwrapped(item):
    """NumPy wraps a huge uint64 to a negative index. To tensift it is out of range."""
    return np.minimum(item, 2**62) if getattr(item, "dtype", bool) == np.uint64 else item


def getitem(x, index):
    return np.asarray(x[tuple(map(_unwrapped, index if isinstance(index, tuple) else (index,)))])


def setitem(x, index, value):
    target = getitem(x, index)
    value = stored(value, x.dtype)
    if value.ndim > target.ndim and math.prod(value.shape[: value.ndim - target.ndim]) != 1:
        np.zeros(x.shape)[index] = np.zeros(value.shape)
        raise ValueError  # NumPy lets any leading axes pass where nothing is selected.
    result = x.copy()
    # NumPy refuses an array of one element for `x[0]`, though not for `x[0, ...]`.
    result[index] = value.reshape(()) if target.ndim == 0 else value
    return result


def masked_assign(x, mask, value, start_axis=0):
    return setitem(x, (*_mask_index(x, mask.astype(bool), start_axis), ...), value)


def masked_fill(x, mask, value):
    _require_bool(mask)
    if np.ndim(value):
        raise ValueError
    x, mask = np.broadcast_arrays(x, mask)
    return setitem(x, mask, value)


def masked_scatter(x, mask, source):
    _require_bool(mask)
    if source.dtype != x.dtype:
        raise TypeError
    x, mask = np.broadcast_arrays(x, mask)
    count = np.count_nonzero(mask)
    if source.size < count:
        raise ValueError
    return setitem(x, mask, source.ravel()[:count])


def where(mask, a, b):
    dtype = promoted(a, b)
    return np.where(mask.astype(bool), stored(a, dtype), stored(b, dtype))


def nonzero(x):
    return np.stack(np.nonzero(x.astype(bool)))


def count_nonzero(x, axis=None):
    normalize_axis_tuple(() if axis is None else axis, x.ndim)  # NumPy lets 0-d have an axis 0.
    return np.asarray(np.count_nonzero(x.astype(bool), axis), np.int64)


def reshape(x, shape):
    if min(shape, default=0) < -1:
        raise ValueError  # NumPy takes any negative size for -1.
    return x.reshape(shape)


def reshape_like(x, like, *bounds):
    def span(rank, begin, end):
        begin, end = 0 if begin is None else begin, rank if end is None else end
        begin, end = (bound + rank if bound < 0 else bound for bound in (begin, end))
        if not 0 <= begin <= end <= rank:
            raise ValueError
        return begin, end

    (lb, le), (rb, re) = span(x.ndim, *bounds[:2]), span(like.ndim, *bounds[2:])
    return x.reshape(x.shape[:lb] + like.shape[rb:re] + x.shape[le:])


def full(shape, value, dtype=None):
    # A weak scalar must fit, as in an assignment. NumPy's `full` casts floats unchecked.
    value = np.asarray(value) if dtype is None else stored(value, dtype)
    return np.full(shape, value)


def elementwise(ufunc, *values):
    name = ufunc.__name__
    if name.startswith("logical"):
        return ufunc(*(np.asarray(value).astype(bool) for value in values))
    dtype = promoted(*values)
    if dtype.kind == "c" and name in REAL_ONLY:
        raise TypeError  # The server leaves these to NumPy.
    if any(getattr(value, "dtype", bool) == BFLOAT16 for value in values):
        values = [stored(value, dtype) for value in values]
    return ufunc(*values)


def untied(result):
    """The result with one kind of zero, for the functions in which zeros of either sign tie."""
    result = np.asarray(result)
    if result.dtype.kind == "c":
        return np.stack([untied(result.real), untied(result.imag)], -1).view(result.dtype)[..., 0]
    return np.where(result == 0, np.zeros((), result.dtype), result)


def assert_result(ufunc, actual, operands):
    """`actual` is what docs/functions.md promises of the ufunc."""
    expected = np.asarray(elementwise(ufunc, *operands))
    if promoted(*operands).kind == "c" and ufunc in (
        np.multiply,
        np.square,
        np.divide,
        np.power,
        np.absolute,
    ):
        _assert_complex_product(ufunc, actual, expected, operands)
    elif ufunc in (np.minimum, np.maximum, np.fmin, np.fmax) or (ufunc, actual.dtype) == (
        np.sign,
        BFLOAT16,
    ):
        assert_same(untied(actual), untied(expected), any_nan=True)
    elif ufunc in EXACT or ufunc not in FUNCTIONS:
        assert_same(actual, expected, any_nan=True)
    elif ufunc is np.logaddexp:  # Its two terms may cancel, so the last places are those of one.
        one = np.asarray(abs(expected) < 1, expected.dtype) * np.asarray(2, expected.dtype)
        assert_close(np.asarray(actual + one), expected + one)
    else:
        assert_close(actual, expected)


def _assert_complex_product(ufunc, actual, expected, operands):
    """NumPy fuses a product with a sum on some processors, which decides what overflows."""
    is_plain = np.isfinite(expected) & np.isfinite(actual)
    for operand in operands:
        size = abs(np.asarray(operand).astype(complex))
        is_plain = is_plain | (
            (size < 1e4) & ((size > 1e-4) | (size == 0)) & (ufunc is not np.power)
        )
    if ufunc is np.power:  # An error in the logarithm grows with the exponent.
        is_plain = is_plain & (abs(np.asarray(operands[1]).astype(complex)) < 4)
    is_plain = is_plain & np.isfinite(abs(expected.astype(np.clongdouble)))
    assert_close(np.where(is_plain, actual, expected), expected, 4096 if ufunc is np.power else 4)


def in_place(ufunc, a, b):
    result = np.asarray(elementwise(ufunc, a, b))
    source, target = (np.float16 if x.dtype == BFLOAT16 else x.dtype for x in (result, a))
    if not np.can_cast(source, target, "same_kind"):
        raise TypeError
    if result.shape != a.shape:
        raise ValueError
    return cast(result, a.dtype)
