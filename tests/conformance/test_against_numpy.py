"""Random calls, through a real server and through NumPy: the same bytes, or the same refusal."""

import operator

import numpy as np
import pytest
from hypothesis import strategies as st

import tensift
from tensift import _operations
from tests.arrays import DTYPES, FLOATS, assert_same
from tests.conformance import oracle
from tests.conformance import strategies as some
from tests.conformance.agreement import agree, calls
from tests.conformance.strategies import chance, outcome

# NumPy warns of the overflows and NaNs that these tests are after.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def agree_on(name, client, call, **options):
    agree(lambda: getattr(client, name)(*call), lambda: getattr(oracle, name)(*call), **options)


def converts(value, x):
    return getattr(value, "dtype", None) != x.dtype


def broadcast(*values):
    return lambda: np.broadcast_shapes(*map(np.shape, values))


def selection(draw):
    full = some.shape(draw)
    start_axis = some.axis(draw, len(full)) if chance(draw, 3) else None
    if start_axis is None:
        sizes, mask_sizes = list(some.broadcasting_to(draw, full)), some.broadcasting_to(draw, full)
    else:
        sizes, mask_sizes = list(full), full[start_axis:][: draw(st.integers(0, 3))]
    batch = []
    for _ in range(draw(st.sampled_from([0, 0, 1, 2]))):
        at = draw(st.integers(0, len(sizes)))
        sizes.insert(at, draw(st.integers(0, 3)))
        batch = [axis + (axis >= at) for axis in batch] + [at]
    batch = [axis - len(sizes) * chance(draw, 3) for axis in batch]
    if batch and chance(draw, 15):
        batch[0] = some.axis(draw, len(sizes))
    return tuple(sizes), some.mask(draw, mask_sizes), start_axis, tuple(batch)


def select_call(draw):
    sizes, *rest = selection(draw)
    return some.array(draw, sizes), *rest


@calls(select_call)
def test_masked_select(client, call):
    x, mask, *axes = call
    bools = [lambda: oracle.masked_select(x, mask.astype(bool), *axes)]
    agree_on("masked_select", client, call, other_faults=bools)


def grad_call(draw):
    sizes, mask, *axes = selection(draw)
    mask = mask.astype(bool)
    selected, refusal = outcome(lambda: oracle.masked_select(np.zeros(sizes), mask, *axes))
    grad_sizes = (3,) if refusal or chance(draw, 15) else selected.shape
    # Whole numbers add up exactly in any order.
    grad = np.random.default_rng(draw(some.seeds)).integers(-9, 10, grad_sizes)
    return grad.astype(draw(some.dtypes)), mask, sizes, *axes


@calls(grad_call)
def test_masked_select_grad(client, call):
    agree_on("masked_select_grad", client, call)


def assign_call(draw):
    x = some.array(draw, some.shape(draw))
    start_axis = some.axis(draw, x.ndim) if chance(draw, 2) else 0
    sizes = x.shape[start_axis:][: draw(st.sampled_from([4, 1, 2, 0]))]
    mask = some.mask(draw, some.shape(draw) if chance(draw, 15) else sizes, any_dtype_one_in=4)
    target, refusal = outcome(lambda: oracle.masked_select(x, mask.astype(bool), start_axis))
    return x, mask, 1 if refusal else some.value(draw, target.shape, x.dtype), start_axis


@calls(assign_call)
def test_masked_assign(client, call):
    agree_on("masked_assign", client, call, any_nan=converts(call[2], call[0]))


def broadcast_pair(draw):
    full = some.shape(draw)
    x = some.array(draw, some.broadcasting_to(draw, full))
    return x, some.mask(draw, some.broadcasting_to(draw, full))


def fill_call(draw):
    x, mask = broadcast_pair(draw)
    return x, mask, some.array(draw, ()) if chance(draw, 3) else draw(some.scalars)


@calls(fill_call)
def test_masked_fill(client, call):
    x, mask, value = call
    faults = [broadcast(x, mask), lambda: oracle.stored(value, x.dtype)]
    agree_on("masked_fill", client, call, any_nan=converts(value, x), other_faults=faults)


def scatter_call(draw):
    x, mask = broadcast_pair(draw)
    selected, refusal = outcome(lambda: oracle.masked_select(x, mask))
    count = 0 if refusal else max(0, selected.size + draw(st.sampled_from([0, 0, 0, 3, -1])))
    sizes = draw(st.sampled_from([(count,), (1, count), (count, 2)]))
    return x, mask, some.array(draw, sizes, None if not refusal and chance(draw, 20) else x.dtype)


@calls(scatter_call)
def test_masked_scatter(client, call):
    agree_on("masked_scatter", client, call, other_faults=[broadcast(*call[:2])])


def get_call(draw):
    x = some.array(draw, some.shape(draw))
    return x, some.index(draw, x.shape)


def item_faults(x, index):
    """Replacing an item can move the later ones to other axes, which makes a second mistake."""
    items = index if isinstance(index, tuple) else (index,)
    slices = [item for item in items if isinstance(item, slice)]
    mended = tuple(slice(None) if isinstance(item, slice) else item for item in items)
    return [lambda: oracle.getitem(x, mended), lambda: [range(1)[item] for item in slices]]


@calls(get_call)
def test_getitem(client, call):
    agree_on("getitem", client, call, other_faults=item_faults(*call))


def set_call(draw):
    x, index = get_call(draw)
    target, refusal = outcome(lambda: oracle.getitem(x, index))
    return x, index, 1 if refusal else some.value(draw, target.shape, x.dtype)


@calls(set_call)
def test_setitem(client, call):
    x, index, value = call
    faults = item_faults(x, index)
    agree_on("setitem", client, call, any_nan=converts(value, x), other_faults=faults)


def after(client, x, statement):
    """A resident x after the statement, which must leave it alone if refused."""
    t = client.put("x", x)
    try:
        statement(t)
    except tensift.Error:
        assert_same(t.numpy(), x)
        raise
    return t.numpy()


@calls(set_call)
def test_assignment_to_a_resident(client, call):
    x, index, value = call
    agree(
        lambda: after(client, x, lambda t: operator.setitem(t, index, value)),
        lambda: oracle.setitem(*call),
        converts(value, x),
        item_faults(x, index),
    )


def update_call(draw):
    x = some.array(draw, some.shape(draw), draw(st.sampled_from(FLOATS + DTYPES)))
    index = some.index(draw, x.shape)
    target, refusal = outcome(lambda: oracle.getitem(x, index))
    if refusal:
        index, target = ..., x
    elif target.ndim == 0 and not isinstance(x[index], np.ndarray):
        # The rules for `+=` are an array's only with this. test_programs.py has those of a number.
        index = (*index, ...) if isinstance(index, tuple) else (index, ...)
    own = some.array(draw, some.broadcasting_to(draw, target.shape), x.dtype)
    other = own if chance(draw, 2) else some.operand(draw, target.shape)
    # A complex product or quotient is close to NumPy's, and these are compared by their bits.
    is_complex = oracle.promoted(x, other).kind == "c"
    ufuncs = [np.add, np.subtract] if is_complex else list(oracle.IN_PLACE)
    return x, index, draw(st.sampled_from(ufuncs)), other


@calls(update_call)
def test_update_of_a_resident(client, call):
    x, index, ufunc, other = call
    old = oracle.getitem(x, index)

    def update(t):
        t[index] = oracle.IN_PLACE[ufunc](t[index], other)

    agree(
        lambda: after(client, x, update),
        lambda: oracle.setitem(x, index, oracle.in_place(ufunc, old, other)),
        any_nan=True,
        other_faults=[
            lambda: np.broadcast_to(other, old.shape),
            lambda: oracle.in_place(
                ufunc, np.zeros((), x.dtype), np.ones((), oracle.promoted(x, other))
            ),
            lambda: oracle.stored(other, oracle.promoted(x, other)),
        ],
    )


def where_call(draw):
    full = some.shape(draw)
    mask = some.mask(draw, some.broadcasting_to(draw, full), any_dtype_one_in=4)
    return mask, some.operand(draw, full), some.operand(draw, full)


@calls(where_call)
def test_where(client, call):
    _, a, b = call
    any_nan = oracle.is_weak(b) or converts(a, b)
    agree_on("where", client, call, any_nan=any_nan, other_faults=[broadcast(*call)])


def count_call(draw):
    x = some.mask(draw, some.shape(draw), any_dtype_one_in=2)
    axes = tuple(some.axis(draw, x.ndim) for _ in range(draw(st.integers(0, 2))))
    return x, draw(st.sampled_from([axes, None, *axes[:1]]))


@calls(count_call)
def test_nonzero_and_count_nonzero(client, call):
    agree_on("count_nonzero", client, call)
    agree(lambda: np.stack(client.nonzero(call[0])), lambda: oracle.nonzero(call[0]))


@calls(lambda draw: (some.array(draw, some.shape(draw)), draw(some.dtypes)))
def test_cast(client, call):
    agree_on("cast", client, call, any_nan=call[0].dtype != call[1])


def full_call(draw):
    sizes = some.shape(draw)
    return sizes, some.operand(draw, sizes), None if chance(draw, 3) else draw(some.dtypes)


@calls(full_call)
def test_full(client, call):
    agree_on("full", client, call, any_nan=True)


def reshape_call(draw):
    x = some.array(draw, some.shape(draw))
    sizes = list(draw(st.permutations(x.shape))) if chance(draw, 2) else [*x.shape, 1]
    like = np.broadcast_to(0, some.shape(draw) if chance(draw, 8) else sizes)
    for _ in range(draw(st.integers(0, 2)) if sizes else 0):
        sizes[draw(st.integers(0, len(sizes) - 1))] = draw(st.sampled_from([-1, -1, -1, 2, -2]))
    bounds = [some.axis(draw, 3) if chance(draw, 3) else None for _ in range(4)]
    return x, tuple(sizes), like, bounds


@calls(reshape_call)
def test_reshape_and_reshape_like(client, call):
    x, sizes, like, bounds = call
    agree_on("reshape", client, (x, sizes))
    agree_on("reshape_like", client, (x, like, *bounds))


UFUNCS = [
    *oracle.FUNCTIONS,
    *(np.isnan, np.isfinite, np.isinf, np.signbit),
    *(np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
]


def on_server(client, ufunc, *operands):
    """The step itself: a call of the ufunc would leave some complex operands to NumPy."""
    return client.lazy(0)._then(_operations.elementwise(ufunc.__name__, *operands))


def elementwise_call(draw):
    ufunc, full = draw(st.sampled_from(UFUNCS)), some.shape(draw)
    x = some.array(draw, some.broadcasting_to(draw, full))
    others = [some.operand(draw, full) for _ in range(ufunc.nin - 1)]
    return ufunc, x, others, draw(st.sampled_from([1, -1]))


@calls(elementwise_call)
def test_elementwise(client, call):
    ufunc, x, others, order = call
    operands = [client.lazy(x), *others][::order]
    values = [x, *others][::order]
    if outcome(lambda: oracle.elementwise(ufunc, *values))[1] is None:
        oracle.assert_result(ufunc, on_server(client, ufunc, *operands).numpy(), values)
        return
    agree(
        lambda: on_server(client, ufunc, *operands).numpy(),
        lambda: oracle.elementwise(ufunc, *values),
        other_faults=[broadcast(x, *others)],
    )
