"""PyTorch in, PyTorch out. `tests/conformance/libraries/run torch` installs it and runs these."""

import numpy as np
import pytest

import tensift
from tests.arrays import DTYPES, assert_same

torch = pytest.importorskip("torch")


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)  # Dtype and device too.


@pytest.mark.parametrize("name", [dtype.name for dtype in DTYPES])
def test_every_dtype(client, name):
    x = torch.arange(6).reshape(2, 3).to(getattr(torch, name)).T
    assert_equal(client.getitem(x, np.s_[1:]), x[1:])
    assert_equal(client.getitem(x, (1, 1)), x[1, 1])
    assert_equal(client.cast(torch.ones(2), x.dtype), torch.ones(2, dtype=x.dtype))


def test_parameters_and_lazy_views(client):
    weight = torch.nn.Parameter(torch.randn(700, 500, dtype=torch.bfloat16))
    assert_equal(client.masked_select(weight, weight > 0), weight[weight > 0].detach())
    z = torch.tensor([1 + 2j, 3 - 4j]).conj()
    assert_equal(client.getitem(z, ...), z.resolve_conj())
    assert_equal(client.getitem(z.imag, ...), torch.tensor([-2.0, 4.0]))


def test_tensors_as_indices_values_and_shapes(client):
    x = torch.arange(6.0).reshape(3, 2)
    assert_equal(client.getitem(x, (torch.tensor([2, 0]), torch.tensor(1))), x[[2, 0], 1])
    assert_equal(client.where([True, False], 0, x), torch.tensor([[0, 1.0], [0, 3], [0, 5]]))
    assert_equal(client.reshape_like(x, torch.empty(6, device="meta")), x.reshape(6))
    assert_equal(client.nonzero(x), x.nonzero(as_tuple=True))
    assert_same(client.put("x", x)[x > 3].numpy(), np.array([4, 5], "float32"))
    with pytest.raises(tensift.DtypeError, match="Float8"):
        client.getitem(x.to(torch.float8_e5m2fnuz), 0)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_out(client, dtype):
    x = torch.arange(6).reshape(2, 3).to(getattr(torch, dtype))
    for out in (torch.empty_like(x), x.new_empty(3, 2).T, torch.nn.Parameter(torch.empty_like(x))):
        version = out._version
        assert client.getitem(x, ..., out=out) is out
        assert_equal(out.detach(), x)
        assert out._version > version


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_float8(client, name):
    x = torch.tensor([0.5, -3, 2]).to(getattr(torch, name))
    result = client.masked_select(x, [True, False, True])
    assert (result.dtype, result.float().tolist()) == (x.dtype, [0.5, 2])
