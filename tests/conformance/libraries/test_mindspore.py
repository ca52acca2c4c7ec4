import numpy as np
import pytest
from numpy import s_ as s

from tests.arrays import assert_same, noise
from tests.conformance.libraries.operands import pairs

mindspore = pytest.importorskip("mindspore")
Tensor = mindspore.Tensor

X = noise((2, 3, 4))


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MindSpore's compiler leaves files where it runs.


def select(x, mask):
    return mindspore.ops.masked_select(x, mask)


def test_select(client):
    for x, mask in pairs():
        assert_same(client.masked_select(x, mask), select(Tensor(x), Tensor(mask)).asnumpy())


# `in_axes` has the axis of each vmap, outermost first, among the axes that are left by then.
@pytest.mark.parametrize(
    ("in_axes", "vmap_axes", "mask_shape"),
    [
        ((0,), (0,), (3, 4)),
        ((0,), (0,), (1, 4)),
        ((1,), (1,), (2, 1)),
        ((2,), (-1,), (2, 3)),
        ((0, 0), (0, 1), (4,)),
        ((0, 1), (0, 2), (3,)),
        ((2, 1), (2, 1), (2,)),
    ],
)
def test_vmap(client, in_axes, vmap_axes, mask_shape):
    mask = np.arange(np.prod(mask_shape)).reshape(mask_shape) % 3 != 1
    batched = select
    for axis in reversed(in_axes):
        batched = mindspore.vmap(batched, (axis, None))
    expected = batched(Tensor(X), Tensor(mask)).asnumpy()
    assert_same(client.masked_select(X, mask, vmap_axes=vmap_axes), expected)


@pytest.mark.parametrize(
    ("index", "value"),
    [
        (1, 9),
        (s[-1, 1:], (True, 2, 3.5, 4)),
        (s[:, ::2, 1:3], 0.5),
        (s[..., 0], X[..., 1]),
        (s[1, ..., None], X[0, ..., None]),
        (s[[1, 0], [2, 0]], X[0, :2]),
        (s[[1, 0], ..., [0, 1]], 9),
        (s[1, False, 2], 9),
        (s[True, 1, None, True], X[0, 0]),
        (s[[[[1]]], True], 9),
        (None, 9),
        (X > 0, 0),
    ],
)
def test_setitem(client, index, value):
    def own(operand):
        return Tensor(operand.copy()) if isinstance(operand, np.ndarray) else operand

    expected = own(X)
    expected[own(index)] = own(value)
    assert_same(client.setitem(X, index, value), expected.asnumpy())


def test_where_it_differs_on_purpose(client):
    mask = np.array([True, False, False, True])
    with pytest.raises(ValueError, match="broadcast"):
        mindspore.vmap(select, (0, None))(Tensor(X), Tensor(mask))
    assert_same(client.masked_select(X, mask, vmap_axes=0), X[..., mask].reshape(2, 6))


def test_it_has_no_mask_for_each_example_either():
    with pytest.raises(ValueError, match="must be None"):
        mindspore.vmap(select, (0, 0))(Tensor(X), Tensor(X > 0))
