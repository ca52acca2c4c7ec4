"""A lazy tensor where Python or NumPy expects an array or a number."""

import math
import pickle
import warnings

import numpy as np
import pytest

import tensift
from tests.arrays import ar, assert_same, noise

X = noise((6, 1, 4))

# Each is run with `t` a NumPy array and with `t` a lazy tensor.
ON_THE_SERVER = [
    "np.where(t > 0, t, 0)",
    "np.where(X > 0, -1, t)",
    "np.nonzero(t > 0)",
    "np.where(t > 0)",
    "np.flatnonzero(t > 0)",
    "np.take(t, [[0, 5], [-1, 2]])",
    "np.take(t, [True, False], axis=-1, mode='raise')",
    "np.take(t, t[0, 0] > 0, 0)",
    "np.take(t, [], 0)",
    "np.compress([False, True], t, axis=0)",
    "np.compress(t[:, 0, 0] > 0, X)",
    "np.extract(t > 0, t)",
    "np.reshape(t, (4, -1))",
    "np.ravel(t)",
    "np.squeeze(t)",
    "np.expand_dims(t, (0, -1))",
    "np.flip(t)",
    "np.flip(t, -1)",
    "np.broadcast_to(t, (6, 2, 4))",
    "np.count_nonzero(t > 0)",
    "np.count_nonzero(t > 0, axis=(0, -1), keepdims=True)",
    "np.astype(t, 'int8')",
    "np.copy(t)",
    "t.ravel()",
    "t.flatten()",
    "t.squeeze(1)",
    "t.take([1], axis=0)",
    "+t",
    "t.astype('int8', copy=False)",
    "t.copy(order='C')",
    "t.reshape(4, 6, order='F')",
    "np.argwhere(t > 0)",
    "np.concatenate([t, X, t[:1]])",
    "np.stack(arrays=(t, t))",
    "np.zeros_like(t[t > 0])",
    "t.sum(axis=1)",
    "t.T",
    "np.nonzero(t > 0)[0].max()",
    "t**2",
    "t[0, 0, 0] // 0.25",
    "divmod(t, 0.5)",
    "divmod(2, t)",
    "np.divmod(t, t[0])",
    "t.transpose(2, 0, 1)",
    "t.mT.real.conj()",
    "t.clip(0)",
    "t.compress([True], 1)",
    "np.ptp(t, -1)",
    "np.average(t > 0, 0)",
    "np.average(t > 0, -1, [1, 2, 3, 2])",
    "np.einsum('...ab,...b->...b', t > 0, np.arange(4))",
    "np.einsum('cb,bac->ab', (t[:, 0].T > 0) * 1, t > 1)",
    "np.radians(t)",
    "np.sum(t > 0, where=[1, 0, 1, 1])",
    "np.maximum.reduce(t)",
    "np.add.accumulate(t > 0)",
    "np.amax(t, np.int64(2))",
    "np.full((2, 1), 7, like=t)",
    "t.view('int32') >> 3 & 255",
]
IN_NUMPY = [
    "np.linalg.norm(t[:, 0], 2)",
    "np.quantile(t, 0.3, method='hazen')",
    "np.quantile(t, [[0.3]])",
    "np.mean(t, dtype='int64')",
    "np.histogram(t, 'auto')[0]",
    "np.unique(t, axis=0)",
    "np.sort(t * 1j)",
    "np.concatenate(t)",
    "t.view('uint8')",
    "t.cumprod()",
    "np.einsum('ab,cb->ac', t[:, 0], t[:, 0])",
    "np.einsum('aa,a->a', t[:4, 0], t[0, 0])",
    "np.histogram(t, range=np.sort(t[0, 0, :2]))[0]",
    "np.take(t, [99], mode='wrap')",
    "np.reshape(t, -1, order='F')",
    "np.where(t > 0, 'yes', 'no')",
    "np.result_type(t, 1.0).itemsize",
    "np.shape(t)",
    "t.tolist()",
    "t.nbytes",
    "t.astype(str)",
    "t.item(5), t.item(1, 0, 2), t.item((1, 0, 2))",
    "X[0] @ t[0, 0]",
]


@pytest.mark.parametrize("expression", ON_THE_SERVER)
def test_a_function_that_the_server_has_stays_lazy(client, expression):
    result = eval(expression, globals(), {"t": client.put("t", X)})
    expected = eval(expression, globals(), {"t": X})
    assert (type(result) is tuple) == (type(expected) is tuple)
    pairs = zip(result, expected, strict=True) if type(result) is tuple else [(result, expected)]
    for lazy, array in pairs:
        assert_same(lazy.numpy(), array)


@pytest.mark.parametrize("expression", IN_NUMPY)
def test_anything_else_is_numpys(client, expression):
    result = eval(expression, globals(), {"t": client.put("t", X)})
    expected = eval(expression, globals(), {"t": X})
    assert type(result) is type(expected)
    assert_same(np.asarray(result), expected)


@pytest.mark.parametrize(
    "call",
    [
        "np.take(t, [0], 3)",
        "np.squeeze(t, 0)",
        "np.flip(t, (0, 0))",
        "np.nonzero(t[0, 0, 0])",
        "np.where(t, 1)",
    ],
)
def test_what_numpy_refuses_is_refused(client, call):
    with pytest.raises((ValueError, TypeError)) as theirs:
        eval(call, globals(), {"t": X})
    with pytest.raises(theirs.type):
        np.asarray(eval(call, globals(), {"t": client.put("t", X)}))


def test_functions_that_need_no_elements_fetch_none(client, watched, relay):
    client.put("t", noise((1000, 4)))
    t = watched["t"]
    assert (np.shape(t), np.ndim(t > 0), np.size(t, 1), np.ones_like(t).sum()) == (
        (1000, 4),
        2,
        4,
        4000,
    )
    assert int(np.count_nonzero(np.where(t > 0, 1, 1))) == 4000
    assert max(call.received for call in relay.calls) < 200


@pytest.mark.parametrize(
    "where",
    [
        "np.nonzero(t > 5)",
        "(t > 5).nonzero()",
        "(t > 5).nonzero().copy()",
        "(t > 5).nonzero() + (...,)",
        "t > 5",
        "t[0, 0], t[0, 1] - 8",
    ],
)
def test_a_lazy_index_into_a_local_array(client, where):
    local = np.zeros((2, 2), int)
    local[eval(where, globals(), {"t": client.put("t", [[0, 9], [0, 0]])})] = 1
    assert_same(local, [[0, 1], [0, 0]])


def test_coordinates_as_the_index_of_a_ufunc(client):
    local = np.zeros((2, 2), int)
    np.add.at(local, (client.put("t", [[0, 9], [0, 0]]) > 5).nonzero(), 1)
    assert_same(local, [[0, 1], [0, 0]])


def test_an_index_of_one_element_keeps_its_axis(client):
    t = client.put("t", [1])
    assert_same(ar(3, 2)[t], [[2, 3]])
    assert_same(ar(3, 2)[t[0] > 0], ar(1, 3, 2))


def test_one_element_is_a_number(client):
    t, x = client.put("t", [2, 7, 8, 9]), client.put("x", np.float32([0.1, 2.5]))
    assert_same(t[: t[0] + 1].numpy(), [2, 7, 8])
    assert_same(t.reshape(t[0], -1).numpy(), [[2, 7], [8, 9]])
    assert ("abc"[t[0]], list(range(t[0])), t[1] % 2, complex(x[1])) == ("c", [0, 1], 1, 2.5)
    assert f"{t[1]:03d} {x[0]:.3f} {x[0]} {t[:1]}" == "007 0.100 0.1 [2]"
    assert (round(x[1]), math.floor(x[1])) == (2, 2)
    assert ([0] * t[0], t[0] * "-", {7: "x"}[t[1]], len({*t, 2})) == ([0, 0], "--", "x", 4)
    assert_same((t[:2] * [1, 2]).numpy(), [2, 14])
    with pytest.raises(TypeError, match="one integer"):
        t[: x[0]].numpy()
    t[1] *= 1.5
    t[2] /= 3
    t[3] //= 2
    assert_same(t.numpy(), [2, 10, 2, 4])


def test_an_element_is_an_array_where_numpys_is(client):
    def program(t):
        number, array = t[0], t[0, ...]
        names = [number, array]
        product = array * [1, 2]
        number **= np.array([1, 2])
        array **= 2
        array += 1
        return [np.asarray(value).tolist() for value in (product, number, *names)]

    assert program(client.put("t", [2, 3])) == program(np.array([2, 3])) == [[2, 4], [2, 4], 2, 5]


def test_a_cast_that_need_not_copy_gives_the_tensor_itself(client):
    t = client.put("t", [1, 2])
    t.astype(t.dtype, copy=False)[0] = 9
    t.astype(float, copy=False)[1] = 9
    t.astype(t.dtype)[1] = 9
    assert_same(t.numpy(), [9, 2])


def test_an_operator_that_the_server_lacks_still_writes(client):
    t = same = client.put("t", [1, 2, 3])
    t **= 2
    t[t > 1] %= 5
    assert t is same
    assert_same(client["t"].numpy(), [1, 4, 4])
    with pytest.raises(TypeError):
        t **= 0.5


@pytest.mark.parametrize("index", [0, np.s_[:], np.array(0)])
@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (np.float64("nan"), ValueError),
        (np.int64(2**40), OverflowError),
        (np.float32("inf"), OverflowError),
    ],
)
def test_a_numpy_scalar_must_fit(client, index, value, kind):
    t, held = client.put("t", np.int32([5, 5])), client.put("held", [value])
    for number in (value, held[0]):
        with pytest.raises(kind):
            t[index] = number
    assert_same(t.numpy(), np.int32([5, 5]))


def test_where_numpy_casts_a_scalar_so_does_the_server(client):
    t, u = client.put("t", np.int32([5, 5, 5, 5])), client.put("u", np.uint8([5]))
    t[[True, False, False, False]] = t[[1]] = u[0] = np.int64(2**40 + 1)
    t[2] = np.array(2**40 + 1)
    t[3] = np.float64(-1.5)
    assert (t.numpy().tolist(), u.item()) == ([1, 1, 1, -1], 1)


@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (2000,), (3, 900), (40, 2, 50), (7, 7, 7, 7)])
@pytest.mark.parametrize("options", [{}, {"edgeitems": 1, "threshold": 5, "precision": 2}])
def test_print(client, watched, relay, shape, options):
    x = noise(shape) * 100
    client.put("t", x)
    with np.printoptions(**options):
        assert str(watched["t"]) == str(x)
        assert f"{watched['t'] > 0}" == str(x > 0)
    shown = str(x).count(".") - 3 * str(x).count("...")
    assert max(call.received for call in relay.calls) < 200 + 4 * shown


def test_a_large_download_is_announced(client):
    t = client.put("t", np.ones(17 << 20, "int8"))
    for call, name in [
        (np.diff, "numpy.diff"),
        (np.positive, "numpy.positive"),
        (lambda t: t.tobytes(), "ndarray.tobytes"),
    ]:
        with pytest.warns(tensift.DownloadWarning, match=f"^{name} .* 17.0 MiB") as caught:
            call(t)
        assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        assert not np.diff(t[: 16 << 20]).any()
        assert np.asarray(t).size == t.numpy().size


@pytest.mark.parametrize(
    "write",
    [
        "np.copyto(t, 0)",
        "np.put(t, 0, 9)",
        "np.putmask(t, t > 0, 9)",
        "np.place(t, t > 0, 9)",
        "np.fill_diagonal(t, 9)",
        "np.cumsum(t, 0, out=t)",
        "np.subtract.at(t, 0, 1)",
        "np.transpose(t)[0] = 9",
        "t.T[0] = 9",
        "t.flat[0] = 9",
        "np.nan_to_num(t * 1.0, copy=False)",
        "t.view('uint64')[0] = 9",
        "t.real = 7",
        "t.flat = 7",
        "t.resize(4)",
    ],
)
def test_a_write_to_a_fetched_copy_is_refused(client, write):
    t = client.put("t", ar(2, 2))
    with pytest.raises((TypeError, ValueError)):
        exec(write, globals(), {"t": t})
    assert_same(t.numpy(), ar(2, 2))


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_an_operand_that_means_more_than_its_elements(client):
    t, masked = client.put("t", np.ones(3)), np.ma.masked_equal([1.0, -999.0, 3.0], -999)
    for use in (lambda: client.put("m", masked), lambda: t + masked, lambda: t.write(..., masked)):
        with pytest.raises(tensift.DtypeError, match="filled"):
            use()
    assert (masked + t).mask.tolist() == [False, True, False]
    assert_same(client.put("m", masked[::2]).numpy(), [1.0, 3.0])
    for use in (lambda: t * np.matrix(np.eye(3)), lambda: np.matrix(np.eye(3)) * t):
        with pytest.raises(tensift.DtypeError, match="matrix"):
            use()


def test_pickling_is_refused_with_a_way_out(client):
    with pytest.raises(TypeError, match=r"t\.numpy\(\).*c\[name\]"):
        pickle.dumps(client.put("t", [1]))


def test_an_index_travels_once(client, watched, relay):
    t, index = client.put("t", np.zeros(9000, int)), np.arange(0, 9000, 2)
    watched.resident("t")[index] += 1
    assert index.nbytes < sum(call.sent for call in relay.calls) < index.nbytes + 500
    assert_same(t.numpy(), np.tile([1, 0], 4500))
