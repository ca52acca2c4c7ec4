"""Random calls of each routine, on a server and in NumPy: the same result, or the same refusal."""

import functools
import math

import numpy as np
import pytest
from hypothesis import strategies as st

import tensift
from tensift._routines import ROUTINES
from tests.arrays import BFLOAT16, DTYPES, FLOATS, INTEGERS, assert_close, assert_same
from tests.conformance import oracle
from tests.conformance import strategies as some
from tests.conformance.agreement import agree, calls
from tests.conformance.strategies import chance, outcome

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# ml_dtypes gives few of these routines NumPy's rules. test_short_floats.py has its dtypes.
NUMPYS = [dtype for dtype in DTYPES if dtype != BFLOAT16]
REALS = [dtype for dtype in NUMPYS if dtype.kind != "c"]


def one_of(draw, *choices):
    return draw(st.sampled_from(choices))


def tame(draw, sizes, dtypes=NUMPYS):
    """Whole numbers, which tie and add up exactly, and now and then NaNs and infinities."""
    dtype, random = one_of(draw, *dtypes), np.random.default_rng(draw(some.seeds))
    x = np.array(random.integers(0 if dtype.kind == "u" else -4, 5, sizes)).astype(dtype)
    if dtype.kind == "c":
        x.imag = random.integers(-4, 5, sizes)
    if dtype.kind in "fc" and chance(draw, 2):
        odd = [math.nan] if dtype.kind == "c" else [math.nan, math.nan, -0.0, math.inf, -math.inf]
        chosen = np.array(random.random(sizes) < one_of(draw, 0.02, 0.3, 0.9))
        x[chosen] = random.choice(odd, np.count_nonzero(chosen))
    return x


def any_real(draw, sizes):
    return (
        tame(draw, sizes, REALS)
        if chance(draw, 2)
        else some.array(draw, sizes, one_of(draw, *REALS))
    )


def axes(draw, rank):
    listed = tuple(some.axis(draw, rank) for _ in range(draw(st.integers(0, 2))))
    return one_of(draw, None, some.axis(draw, rank), some.axis(draw, rank), listed)


def maybe(draw, **options):
    return {name: value for name, value in options.items() if chance(draw, 3)}


def fetched(client, function, x, *args, **kwargs):
    """What the function gives for a lazy x, in one request."""
    result = function(client.lazy(x), *args, **kwargs)
    parts = result if isinstance(result, tuple) else (result,)
    assert all(isinstance(part, tensift.Tensor) for part in parts)
    outputs = client.execute(*parts).outputs
    for part, output in zip(parts, outputs, strict=True):
        assert part.dtype == output.dtype
    return outputs if isinstance(result, tuple) else outputs[0]


def check(client, function, x, *args, numpys=None, compare=assert_same, faults=(), **kwargs):
    def compare_parts(ours, theirs):
        pairs = zip(ours, theirs, strict=True) if isinstance(theirs, tuple) else [(ours, theirs)]
        for pair in pairs:
            compare(*pair)

    agree(
        lambda: fetched(client, function, x, *args, **kwargs),
        lambda: (numpys or function)(x, *args, **kwargs),
        other_faults=faults,
        compare=compare_parts,
    )


def tied(ours, theirs):
    assert_same(oracle.untied(ours), oracle.untied(theirs), any_nan=True)


def close(ours, theirs):
    assert_close(ours, theirs, 16 if ours.dtype in (np.float64, np.complex128) else 1)


def in_double(function):
    """NumPy's result dtype, and its arithmetic in the widest of that kind."""

    def widened(x, *args, **kwargs):
        dtype = np.asarray(function(x, *args, **kwargs)).dtype
        if dtype.kind not in "fc" or x.dtype.kind not in "fc":
            return function(x, *args, **kwargs)
        kwargs.pop("dtype", None)
        return np.asarray(
            function(x.astype(np.result_type(x, np.longdouble)), *args, **kwargs)
        ).astype(dtype)

    return widened


SUMS = [np.sum, np.nansum, np.mean, np.nanmean, np.var, np.nanvar, np.std, np.nanstd]
CHOICES = [np.min, np.nanmin, np.max, np.nanmax, np.any, np.all, np.count_nonzero]


def reduction_call(draw):
    function = one_of(draw, *SUMS, *CHOICES, np.prod, np.nanprod)
    x = tame(draw, some.shape(draw))
    if function in CHOICES and x.dtype.kind != "c" and chance(draw, 2):
        x = some.array(draw, x.shape, x.dtype)
        x = np.where(np.isnan(x), np.nan, x) if x.dtype in FLOATS else x  # Signalling ones go.
    if function in (np.prod, np.nanprod) and x.dtype.kind in "fc":  # Nothing may overflow.
        x = np.where(abs(x) > 1, -1, x).astype(x.dtype)
    parameters = ROUTINES[function.__name__].parameters
    options = maybe(draw, keepdims=True, ddof=one_of(draw, 1, 1, 3), initial=one_of(draw, 0, 2))
    if chance(draw, 3):
        options["where"] = some.mask(draw, some.broadcasting_to(draw, x.shape), 1000).astype(bool)
        options |= {"initial": 1} if not chance(draw, 8) else {}
    if function in SUMS and x.dtype.kind != "c" and chance(draw, 8):
        options["dtype"] = np.float64
    options = {name: value for name, value in options.items() if name in parameters}
    return function, x, axes(draw, x.ndim) if x.ndim else None, options


@calls(reduction_call)
def test_reductions(client, call):
    function, x, axis, options = call
    is_choice = function in CHOICES
    check(
        client, function, x, axis, **options,
        numpys=function if is_choice else in_double(function),
        compare=tied if is_choice else close,
        faults=[lambda: np.sum(x, axis), lambda: np.broadcast_to(options.get("where", 0), x.shape)],
    )  # fmt: skip


def selection_call(draw):
    x = tame(draw, (*some.shape(draw), 3), REALS)
    start = draw(st.integers(0, x.ndim - 1))
    mask = some.mask(draw, x.shape[start:][: draw(st.integers(1, 3))], 1000).astype(bool)
    index = (*[slice(None)] * start, mask)
    options = {"axis": axes(draw, x[index].ndim)} if chance(draw, 2) else {}
    return one_of(draw, *SUMS, *CHOICES), x, index, options


@calls(selection_call)
def test_reductions_of_a_selection(client, call):
    function, x, index, options = call

    def reduce(x):
        return function(x[index], **options)

    check(client, reduce, x, numpys=in_double(reduce), compare=close)


def place_call(draw):
    x = any_real(draw, some.shape(draw))
    options = maybe(draw, keepdims=True) | (
        {"axis": some.axis(draw, x.ndim)} if chance(draw, 2) else {}
    )
    return one_of(draw, np.argmin, np.argmax, np.nanargmin, np.nanargmax), x, options


@calls(place_call)
def test_places_of_extremes(client, call):
    function, x, options = call
    check(client, function, x, **options)


def along_call(draw):
    x = tame(draw, some.shape(draw))
    return (
        x,
        None if chance(draw, 4) else some.axis(draw, x.ndim),
        one_of(draw, None, 1, 0, 3, math.inf, -math.inf),
    )


@calls(along_call)
def test_running_sums_and_norms(client, call):
    x, axis, order = call
    for function in (np.cumsum, np.nancumsum):
        check(client, function, x, axis, numpys=in_double(function), compare=tied)
    if x.ndim and x.size:
        order = None if axis is None else order
        check(
            client, np.linalg.norm, x, order, axis, numpys=in_double(np.linalg.norm), compare=close
        )


def sort_call(draw):
    x = any_real(draw, some.shape(draw))
    return x, None if chance(draw, 5) else some.axis(draw, x.ndim), draw(st.integers(-3, 6))


def top(x, k, axis, largest):
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    np.sort(x, axis)  # It refuses a 0-d array, and a wrong axis.
    if not 0 <= k <= x.shape[axis]:
        raise ValueError
    # Ranks can be negated where elements cannot. NaN has the last.
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    keys = np.where(np.isnan(x), x.size, -ranks if largest else ranks)
    places = np.argsort(keys, axis, stable=True).take(range(k), axis)
    return np.take_along_axis(x, places, axis), places


@calls(sort_call)
def test_sorting(client, call):
    x, axis, k = call
    check(client, np.sort, x, axis, compare=tied)
    check(client, functools.partial(np.argsort, kind="stable"), x, axis)
    for largest in (True, False):
        check(client, tensift.Tensor.topk, x, k, axis, largest, numpys=top, compare=tied)


@calls(sort_call)
def test_partitions(client, call):
    x, axis, k = call
    if outcome(lambda: np.partition(x, k, axis))[1] or not x.size:
        check(client, np.partition, x, k, axis)
        return
    flat, along = (x.ravel(), 0) if axis is None else (x, axis)
    places = fetched(client, np.argpartition, x, k, axis)
    for ours in (
        fetched(client, np.partition, x, k, axis),
        np.take_along_axis(flat, places, along),
    ):
        k %= flat.shape[along]
        sides = [np.sort(side, along) for side in np.split(ours, [k, k + 1], along)]
        tied(np.concatenate(sides, along), np.sort(flat, along))


def quantile_call(draw):
    x = tame(draw, some.shape(draw), [dtype for dtype in REALS if dtype.kind != "b"])
    q = one_of(draw, 0.5, 0.3, 0, 1, 1.0, 0.999, [0.25, 0.1, 1], np.float64(0.7), 1.5, [])
    if isinstance(q, np.float64):  # Its result is a float64, but a NaN keeps x's dtype in NumPy.
        x = np.nan_to_num(x, posinf=9, neginf=-9)
    method = maybe(draw, method=one_of(draw, "lower", "higher", "nearest", "midpoint"))
    return (
        x,
        q,
        some.axis(draw, x.ndim) if x.ndim and chance(draw, 2) else None,
        method,
        maybe(draw, keepdims=True),
    )


@calls(quantile_call)
def test_medians_and_quantiles(client, call):
    x, q, axis, method, options = call
    faults = [lambda: np.sum(x, axis), lambda: np.quantile(0, q)]
    check(client, np.median, x, axis, **options, compare=tied) if x.size else None
    if x.size and np.size(q):
        check(client, np.quantile, x, q, axis, **method, **options, compare=tied, faults=faults)
        check(client, np.percentile, x, 37.5, axis, **method, **options, compare=tied)
    if (
        x.size and x.dtype == np.float64 and np.size(q)
    ):  # For others, NumPy's dtype depends on the NaNs.
        check(client, np.nanmedian, x, axis, **options, compare=tied)
        check(client, np.nanquantile, x, q, axis, **method, **options, compare=tied, faults=faults)


def set_call(draw):
    x = any_real(draw, some.shape(draw))
    flags = maybe(draw, return_index=True, return_inverse=True, return_counts=True, equal_nan=False)
    return (
        x,
        any_real(draw, one_of(draw, (0,), (1,), (9,), (70,))),
        flags,
        one_of(draw, "left", "right"),
    )


def members(x, others, invert):
    """Integers compare exactly, whatever their dtypes."""
    if x.dtype not in INTEGERS or others.dtype not in INTEGERS:
        dtype = np.result_type(x, others)
        return (x.astype(dtype)[..., None] == others.astype(dtype)).any(-1) ^ invert
    return (x[..., None] == others).any(-1) ^ invert


@calls(set_call)
def test_sets_and_searches(client, call):
    x, others, flags, side = call
    if "return_inverse" in flags:  # NumPy numbers distinct NaNs in no fixed order.
        flags.pop("equal_nan", None)
    check(client, np.unique, x, **flags, compare=tied)
    check(client, np.isin, x, others, invert=side == "left", numpys=members)
    check(client, np.searchsorted, np.sort(others), x, side)
    check(client, np.searchsorted, others, x, side, np.argsort(others))


def count_call(draw):
    size = one_of(draw, 1, 5, 64, 700)
    cells = abs(tame(draw, (size,), INTEGERS).astype(np.int8)).astype(
        one_of(draw, *INTEGERS[:7], bool)
    )
    if chance(draw, 10):
        cells = one_of(draw, -1 - cells.astype(int), cells[None], cells * 0.5)
    weights = maybe(draw, weights=tame(draw, (size + chance(draw, 12),), REALS))
    bins = one_of(draw, 10, 1, 7, 0, [-2, 0, 0.5, 3], np.arange(-4, 5), [2, 1])
    more = maybe(draw, range=one_of(draw, (-3, 3), (0.1, 2.5), (1, 1), (2, 1)), density=True)
    return (
        cells,
        tame(draw, (size,), [d for d in REALS if d.kind != "b"]),
        weights,
        draw(st.integers(-1, 9)),
        bins,
        more,
    )


@calls(count_call)
def test_counting(client, call):
    cells, x, weights, minlength, bins, more = call
    faults = [lambda: np.bincount(cells), lambda: np.bincount([0], minlength=minlength)]
    check(client, np.bincount, cells, **weights, minlength=minlength, compare=tied, faults=faults)
    # NumPy takes differences of running sums, which a NaN spoils for all the later bins.
    weights = {
        name: np.nan_to_num(w.astype(float), posinf=1, neginf=1) for name, w in weights.items()
    }
    more = more if np.ndim(bins) == 0 else more | {"range": None}
    check(client, np.histogram, x, bins, **weights, **more, compare=close)


def elementwise_call(draw):
    x = some.array(draw, some.shape(draw), one_of(draw, *REALS))
    bounds = [
        one_of(draw, None, -1, 2, 0.5, 300, tame(draw, some.broadcasting_to(draw, x.shape), REALS))
        for _ in range(2)
    ]
    return x, bounds, tame(draw, x.shape), draw(st.integers(-2, 3))


@calls(elementwise_call)
def test_elementwise_routines(client, call):
    x, bounds, z, decimals = call
    same = functools.partial(assert_same, any_nan=True)
    if any(bound is not None for bound in bounds):
        shapes = [lambda: np.broadcast_shapes(x.shape, *map(np.shape, bounds))]
        check(client, np.clip, x, *bounds, compare=tied, faults=shapes)
    check(
        client,
        np.round,
        x if x.dtype.kind == "f" else z * 13 / z.dtype.type(1) if z.dtype.kind == "c" else z,
        decimals,
        compare=same,
    )
    for one in (x, z):
        check(client, np.nan_to_num, one)
        check(client, np.nan_to_num, one, nan=-1.5, posinf=7)
        check(client, np.real, one)
        check(client, np.imag, one)


def rearranging_call(draw):
    x = some.array(draw, some.shape(draw))
    first, second = some.axis(draw, x.ndim), some.axis(draw, x.ndim)
    size = x.shape[first] if -x.ndim <= first < x.ndim else 1
    random = np.random.default_rng(draw(some.seeds))
    indices = random.integers(
        -size, max(size, 1) + chance(draw, 10), one_of(draw, (), (3,), (2, 2))
    )
    along = list(x.shape)
    if -x.ndim <= first < x.ndim:
        along[first] = 2
    return x, one_of(
        draw,
        (np.transpose, one_of(draw, None, draw(st.permutations(range(x.ndim))), (0,))),
        (np.matrix_transpose,),
        (np.swapaxes, first, second),
        (np.moveaxis, first, second),
        (np.squeeze, one_of(draw, None, first)),
        (np.expand_dims, one_of(draw, first, (first, second))),
        (np.flip, axes(draw, x.ndim)),
        (np.take, indices, one_of(draw, None, first)) if x.size else (np.ravel,),
        (np.take_along_axis, random.integers(-size, max(size, 1), along), first)
        if x.size
        else (np.ravel,),
        (
            lambda x, dtype: x.view(dtype),
            one_of(
                draw,
                *(
                    d
                    for d in DTYPES
                    if d.itemsize == x.itemsize and d.kind != "b" and x.dtype.kind != "b"
                ),
                x.dtype,
            ),
        ),
    )


@calls(rearranging_call)
def test_rearranging(client, call):
    x, (function, *args) = call
    check(client, function, x, *args)


def making_call(draw):
    sizes = some.shape(draw)
    axis = some.axis(draw, len(sizes))
    parts = [
        tame(draw, sizes if not chance(draw, 10) else some.shape(draw))
        for _ in range(draw(st.integers(1, 3)))
    ]
    ends = [one_of(draw, 0, 1, -3, 7, 40, 0.1, -2.5) for _ in range(2)]
    span = (*ends, one_of(draw, 1, 2, -1, 0.3, -0.7))[: draw(st.integers(1, 3))]
    return parts, axis, span, maybe(draw, dtype=one_of(draw, np.float32, np.float64, np.int32))


@calls(making_call)
def test_making(client, call):
    (x, *others), axis, span, options = call
    faults = [
        lambda: np.stack([x, *others]),
        lambda: np.sum(np.zeros((*x.shape, 0)[: x.ndim]), axis),
    ]
    same = functools.partial(assert_same, any_nan=True)
    for join in (np.concatenate, np.stack):
        check(client, lambda x, join=join: join([x, *others], axis), x, compare=same, faults=faults)
    for join in (np.vstack, np.hstack, np.column_stack):
        check(client, lambda x, join=join: join([*others, x]), x, compare=same)
    check(client, lambda x: np.arange(*span, **options, like=x), x, compare=tied)
    check(client, lambda x: np.ones(span[-1:] * 0 + (2, 3), **options, like=x), x)
    for function in (np.zeros_like, np.ones_like):
        check(client, function, x, **options)
    check(client, np.full_like, x, 3, **options, shape=(2, 1))


def at_call(draw):
    x = tame(draw, one_of(draw, some.shape(draw), (900, 2)))
    index = (
        some.index(draw, x.shape) if chance(draw, 2) or not x.size or not x.ndim else [0, -1, 0, 0]
    )
    target, refusal = outcome(lambda: oracle.getitem(x, index))
    if refusal:
        index, target = ..., x
    dtypes = [dtype for dtype in NUMPYS if np.can_cast(dtype, x.dtype, "same_kind")]
    value = tame(draw, some.broadcasting_to(draw, target.shape), dtypes)
    return (
        one_of(draw, np.add, np.multiply, np.minimum, np.maximum),
        x,
        index,
        one_of(draw, value, value, True),
    )


@calls(at_call)
def test_accumulating_in_place(client, call):
    ufunc, x, index, value = call
    t, expected = client.put("t", x), x.copy()
    # NumPy's own `at` does not check that a value broadcasts, and misreads some that do.
    values, refusal = outcome(lambda: np.broadcast_to(value, np.shape(x[index])).copy())
    if refusal:
        with pytest.raises(refusal):
            ufunc.at(t, index, value)
    else:
        ufunc.at(t, index, value)
        places = np.arange(x.size).reshape(x.shape)[index]
        ufunc.at(expected.reshape(-1), np.ravel(places), values.ravel())
    if x.dtype.kind == "c" and ufunc is np.multiply:
        assert_close(t.numpy(), expected)
    else:
        tied(t.numpy(), expected)
