import numpy as np
import pytest

from tests.arrays import assert_same, noise

vars(np).setdefault("bool", bool)  # MXNet uses this name, which NumPy 1.24 to 1.26 lack.
mxnet = pytest.importorskip("mxnet")


def boolean_assign(x, mask, value, start_axis):
    """The operator behind `x[mask] = value` in mxnet.numpy."""
    operators = mxnet.ndarray.numpy._internal
    with mxnet.util.np_shape():
        out = mxnet.np.array(x, x.dtype)
        common = {"mask": mxnet.np.array(mask, mask.dtype), "start_axis": start_axis, "out": out}
        if np.isscalar(value):
            operators.boolean_mask_assign_scalar(data=out, value=value, **common)
        else:
            value = mxnet.np.array(value, x.dtype)
            operators.boolean_mask_assign_tensor(data=out, value=value, **common)
        return out.asnumpy()


@pytest.mark.parametrize("mask_dtype", ["bool", "int32", "float32"])
@pytest.mark.parametrize(("start", "stop"), [(0, 3), (0, 1), (0, 2), (1, 2), (1, 3), (2, 3)])
def test_boolean_assign(client, mask_dtype, start, stop):
    x = noise((3, 4, 5))
    mask = ((noise(x.shape[start:stop], seed=1) > 0) * 2).astype(mask_dtype)
    selected = x[(slice(None),) * start + (mask != 0,)]
    for value in (42.0, np.array([7], "float32"), -selected):
        expected = boolean_assign(x, mask, value, start)
        assert_same(client.masked_assign(x, mask, value, start), expected)


def test_where_it_differs_on_purpose(client):
    call = np.zeros((2, 3), "float32"), np.array([True, False, True]), [7, 8], 1
    assert boolean_assign(*call).tolist() == [[7, 0, 7], [8, 0, 8]]
    assert client.masked_assign(*call).tolist() == [[7, 0, 8], [7, 0, 8]]

    call = np.zeros(1, "int64"), np.array([True]), 2**53 + 1, 0
    assert boolean_assign(*call).tolist() == [2**53]
    assert client.masked_assign(*call).tolist() == [2**53 + 1]


@pytest.mark.parametrize(
    ("lhs", "rhs", "bounds"),
    [
        ((2, 3), (3, 2), (None,) * 4),
        ((30, 7), (15, 2, 4), (0, 1, 0, 2)),
        ((3, 5), (1, 15, 4), (0, None, 1, -1)),
        ((30, 12), (4, 2, 2, 3), (-1, None, 1, None)),
        ((1, 1, 7, 3, 1, 1), (81, 1, 1, 21), (1, -1, 1, None)),
    ],
)
def test_reshape_like_and_its_gradient(client, lhs, rhs, bounds):
    x, like = noise(lhs), np.zeros(rhs, "int32")
    named = dict(zip(("lhs_begin", "lhs_end", "rhs_begin", "rhs_end"), bounds, strict=True))
    leaf = mxnet.nd.array(x)
    leaf.attach_grad()
    with mxnet.autograd.record():
        expected = mxnet.nd.reshape_like(leaf, mxnet.nd.array(like), **named)
    assert_same(client.reshape_like(x, like, **named), expected.asnumpy())

    grad = noise(expected.shape, seed=1)
    expected.backward(mxnet.nd.array(grad))
    assert_same(client.reshape_like(grad, x), leaf.grad.asnumpy())
