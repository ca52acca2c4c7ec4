import numpy as np
import pytest

from tests.conformance.libraries.operands import gradient, pairs

torch = pytest.importorskip("torch")

DTYPES = ["bool", "int8", "int64", "float16", "bfloat16", "float32", "float64", "complex64"]


def tensors(dtype):
    for x, mask in pairs():
        yield torch.tensor(x).to(getattr(torch, dtype)), torch.tensor(mask)


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_select_fill_and_scatter(client, dtype):
    for x, mask in tensors(dtype):
        selected = torch.masked_select(x, mask)
        assert_equal(client.masked_select(x, mask), selected)
        assert_equal(client.masked_fill(x, mask, 3), x.masked_fill(mask, 3))
        source = torch.tensor(gradient(len(selected) + 2)).to(x.dtype)
        assert_equal(client.masked_scatter(x, mask, source), x.masked_scatter(mask, source))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_autograd(client, dtype):
    for x, mask in tensors(dtype):
        selected = torch.masked_select(x.requires_grad_(), mask)
        grad = torch.tensor(gradient(len(selected))).to(x.dtype)
        selected.backward(grad)
        assert_equal(client.masked_select_grad(grad, mask, x.shape), x.grad)


def test_both_refuse(client):
    x, mask = torch.zeros(5, 5), torch.tensor([[False, True, True, False, False]])
    for name, kind, *arguments in [
        ("masked_select", TypeError, mask.int()),
        ("masked_select", ValueError, mask[:, :4]),
        ("masked_fill", ValueError, mask, torch.ones(2)),
        ("masked_scatter", ValueError, mask, torch.ones(5)),
        ("masked_scatter", TypeError, mask, torch.ones(10).double()),
    ]:
        with pytest.raises(RuntimeError):
            getattr(x, name)(*arguments)
        with pytest.raises(kind):
            getattr(client, name)(x, *arguments)


def test_where_it_differs_on_purpose(client):
    half, mask = torch.zeros(1, dtype=torch.float16), torch.tensor([True])
    with pytest.raises(RuntimeError, match="overflow"):
        half.masked_fill(mask, -1e9)
    assert client.masked_fill(half, mask, -1e9).item() == -np.inf

    x = torch.zeros(2, 3, 4)
    assert x[0, :, [1, 2]].shape == (3, 2)
    assert client.getitem(x, np.s_[0, :, [1, 2]]).shape == (2, 3)

    bytes_ = torch.tensor([1, 0], dtype=torch.uint8)
    with pytest.warns(UserWarning, match="uint8"):
        assert torch.tensor([5, 6])[bytes_].tolist() == [5]
    assert client.getitem([5, 6], bytes_).tolist() == [6, 5]

    assert torch.where(mask, torch.tensor([1]), half).dtype == torch.float16
    assert client.where(mask, torch.tensor([1]), half).dtype == torch.float64
