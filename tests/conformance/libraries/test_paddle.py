import pytest

from tests.arrays import assert_same
from tests.conformance.libraries.operands import gradient, pairs

paddle = pytest.importorskip("paddle")


@pytest.mark.parametrize("dtype", ["int32", "int64", "float16", "float32", "float64"])
def test_select(client, dtype):
    for x, mask in pairs(dtype):
        expected = paddle.masked_select(paddle.to_tensor(x), paddle.to_tensor(mask))
        assert_same(client.masked_select(x, mask), expected.numpy())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gradient(client, dtype):
    for x, mask in pairs(dtype):
        leaf = paddle.to_tensor(x, stop_gradient=False)
        selected = paddle.masked_select(leaf, paddle.to_tensor(mask))
        grad = gradient(selected.shape[0]).astype(dtype)
        selected.backward(paddle.to_tensor(grad))
        assert_same(client.masked_select_grad(grad, mask, x.shape), leaf.grad.numpy())


def test_its_tensors_are_array_likes(client):
    x = paddle.to_tensor([1.0, -2.0, 3.0])
    assert_same(client.masked_select(x, x > 0), paddle.masked_select(x, x > 0).numpy())
