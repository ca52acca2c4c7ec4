"""What goes in and what comes out: layouts, byte orders, sizes and `out`."""

import array
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensift
from tests.arrays import DTYPES, ar, assert_same, noise

LAYOUTS = {
    "plain": lambda x: x,
    "fortran": np.asfortranarray,
    "transposed": lambda x: x.transpose(1, 2, 0),
    "strided": lambda x: x[::-1, ::2, 1::2],
    "broadcast": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "unaligned": lambda x: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 701, 499)], ids=["one message", "chunks"])
def test_any_layout(client, layout, shape):
    x = LAYOUTS[layout](noise(shape, "complex64") * (1 + 2j))
    mask = LAYOUTS[layout](noise(shape, seed=1) > 0)
    before = x.copy(), mask.copy()
    assert_same(client.masked_fill(x, mask, 7), np.where(mask, np.complex64(7), x))
    assert_same(x, before[0])
    assert_same(mask, before[1])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_there_and_back(client, dtype):
    for size in (0, 13, 1_200_003):
        x = (np.arange(size) % 101 % 7).astype(dtype)
        assert_same(client.getitem(x, ...), x)


def test_a_mask_of_several_chunks(client):
    mask = np.arange(9 * 2**20 + 5) % 3 == 0
    assert_same((~client.put("mask", mask)).numpy(), ~mask)


def test_array_likes(client, tmp_path):
    class Custom:
        def __array__(self, dtype=None, copy=None):
            return ar(3)

    np.save(tmp_path / "x.npy", ar(3))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    for x in ([0, 1, 2], (0, 1, 2), range(3), array.array("q", [0, 1, 2]), mapped, Custom()):
        assert_same(client.masked_select(x, (True, False, True)), [0, 2])
    assert_same(client.masked_select(1.5, True), [1.5])
    assert_same(client.getitem(ar(5), range(1, 3)), [1, 2])


@pytest.mark.parametrize(
    ("x", "kind", "words"),
    [
        (["a"], TypeError, "x: tensift has no dtype <U1"),
        (None, TypeError, "no dtype object"),
        (np.zeros(1, "datetime64[s]"), TypeError, "datetime64"),
        ([[1], [1, 2]], ValueError, "x: .*inhomogeneous"),
    ],
)
def test_what_is_no_tensor_is_refused(client, x, kind, words):
    with pytest.raises(kind, match=words) as raised:
        client.getitem(x, ...)
    assert isinstance(raised.value, tensift.Error)


def test_a_bad_argument_is_refused(client):
    with pytest.raises(tensift.DtypeError, match="masked_select"):
        client.masked_select([1], [True], start_axis="0")
    with pytest.raises(tensift.DtypeError, match="shape"):
        client.reshape([1], (1.0,))
    with pytest.raises(tensift.DtypeError, match="float99"):
        client.cast([1], "float99")
    with pytest.raises(TypeError, match="outt"):
        client.getitem([1], 0, outt=None)


def test_results_are_arrays_of_their_own(client):
    result = client.getitem(ar(4), ...)
    assert result.flags.writeable
    assert result.flags.owndata
    rows, columns = client.nonzero([[0, 1], [1, 1]])
    assert_same(rows, [0, 1, 1])
    assert_same(columns, [1, 0, 1])


@pytest.mark.parametrize("size", [6, 600_000])
def test_out(client, size):
    x = noise(size)
    for out in (np.empty_like(x), np.empty(2 * size, "float32")[::2], np.empty(size, ">f4")):
        assert client.getitem(x, np.s_[::-1], out=out) is out
        assert_same(out.astype("float32"), x[::-1])
    expected = np.maximum(x, 0)
    assert client.masked_fill(x, x < 0, 0, out=x) is x
    assert_same(x, expected)


def test_an_unfit_out_is_refused_and_untouched(client):
    for out, kind, words in [
        (np.zeros(3, int), ValueError, r"\(3,\).*\(2,\)"),
        (np.zeros(2, "int32"), TypeError, "int32.*int64"),
        (np.broadcast_to(0, 2), ValueError, "read-only"),
        ([0, 0], TypeError, "list"),
    ]:
        with pytest.raises(kind, match=words) as raised:
            client.getitem([1, 2], ..., out=out)
        assert isinstance(raised.value, tensift.Error)
        assert not np.any(out)


def test_neither_operand_nor_result_is_copied_whole(client):
    x = noise((2048, 4096)).T
    out = np.empty(x.shape, x.dtype)
    tracemalloc.start()
    try:
        client.getitem(x, ..., out=out)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert_same(out, x)
    assert peak < x.nbytes / 3


def test_threads_share_a_client(client):
    def select(seed):
        x = noise(400_000 if seed % 4 == 0 else 100, seed=seed)
        assert_same(client.masked_select(x, x > 0), x[x > 0])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(select, range(48)))
