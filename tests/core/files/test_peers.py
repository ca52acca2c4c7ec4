"""NumPy and the safetensors package write what we read, and read what we write."""

import io
import math
import string
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors
import safetensors.numpy

from tests.arrays import DTYPES, FLOAT8S

SHAPES = [(), (6,), (0, 3), (1, 1), (5, 1, 3), (2, 3, 4, 5), (301, 907)]


def noise(dtype, shape):
    high = 2 if dtype.kind == "b" else 256
    raw = np.random.default_rng(1).integers(high, size=math.prod(shape) * dtype.itemsize, dtype="B")
    return raw.view(dtype).reshape(shape)


def contents(arrays):
    """NumPy loads bfloat16 as raw bytes."""
    return {
        name: (ml_dtypes.bfloat16 if a.dtype.kind == "V" else a.dtype, a.shape, a.tobytes())
        for name, a in arrays.items()
    }


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_in_either_byte_order_and_layout(driver, tmp_path, dtype, save):
    written, expected = {}, {}
    for shape in SHAPES:
        x = noise(dtype, shape)
        forms = {"plain": x, "fortran": x.copy(order="F")}
        if dtype != ml_dtypes.bfloat16:
            forms["big"] = x.byteswap().view(dtype.newbyteorder())
            forms["big fortran"] = forms["big"].copy(order="F")
        written |= {f"{form} é/{shape}": array for form, array in forms.items()}
        expected |= {f"{form} é/{shape}": x for form in forms}
    if save is np.savez_compressed:
        written = {name: array for name, array in written.items() if array.size < 1000}
    save(tmp_path / "in.npz", **written)
    driver(tmp_path / "in.npz", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as out:
        assert contents(out) == contents({name: expected[name] for name in written})


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_comes_out_as_numpy_saves_it(driver, tmp_path, dtype, version):
    x = noise(dtype, (2, 3))
    with open(tmp_path / "in.npy", "wb") as file:
        np.lib.format.write_array(file, x, version)
    driver(tmp_path / "in.npy", tmp_path / "out.npy")
    np.save(tmp_path / "numpy.npy", x)
    assert (tmp_path / "out.npy").read_bytes() == (tmp_path / "numpy.npy").read_bytes()


def test_safetensors_both_ways(driver, tmp_path, dtype):
    arrays = {f"é/{shape}": noise(dtype, shape) for shape in SHAPES}
    arrays["odd"] = noise(np.dtype("int8"), (3,))
    np.savez(tmp_path / "in.npz", **arrays)
    driver(tmp_path / "in.npz", tmp_path / "ours.safetensors")
    with safetensors.safe_open(tmp_path / "ours.safetensors", "numpy") as file:
        theirs = {name: file.get_tensor(name) for name in arrays}
        metadata = file.metadata() or {"format": "np"}
    as_pairs = {n: a[..., None].view("float64") for n, a in arrays.items() if a.dtype == complex}
    assert contents(theirs) == contents(arrays | as_pairs)

    safetensors.numpy.save_file(theirs, tmp_path / "theirs.safetensors", metadata)
    driver(tmp_path / "theirs.safetensors", tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as out:
        assert contents(out) == contents(arrays)


def test_the_best_compression_is_not_taken_for_damage(driver, tmp_path):
    np.savez_compressed(tmp_path / "in.npz", np.zeros(2**25, "uint8"))
    assert driver(tmp_path / "in.npz") == "[0 0 0 ... 0 0 0]\f"


def test_an_archivers_own_entries_are_passed_over(driver, tmp_path):
    np.save(npy := io.BytesIO(), [1, 2])
    with zipfile.ZipFile(tmp_path / "in.npz", "w") as archive:
        archive.mkdir("arrays")
        archive.writestr("arrays/x.npy", npy.getvalue())
        archive.writestr("__MACOSX/arrays/._x.npy", b"attributes")
    assert driver(tmp_path / "in.npz") == "[1 2]\f"


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([[1], None], object), "Python objects"),
        (np.array(["text"]), "text"),
        (np.array([b"text"]), "text"),
        (np.zeros(2, [("x", "f4"), ("y", "f4")]), "records"),
        (np.zeros(2, "datetime64[s]"), "dates"),
        (np.zeros(2, "V3"), "raw bytes"),
        (np.zeros(2, ml_dtypes.float8_e4m3fn), "ambiguous: NumPy saves float8_e4m3fn"),
    ],
)
def test_what_is_no_tensor_is_named(driver, tmp_path, array, cause):
    np.savez(tmp_path / "in.npz", x=array)
    with pytest.raises(ValueError, match=rf'in\.npz: member "x": it holds .*{cause}'):
        driver(tmp_path / "in.npz")


@pytest.mark.parametrize("dtype", FLOAT8S, ids=str)
def test_float8_is_read_from_safetensors(driver, tmp_path, dtype):
    x = np.array([0.5, -3, np.nan]).astype(dtype)
    safetensors.numpy.save_file({"x": x}, tmp_path / "in.safetensors")
    assert driver(tmp_path / "in.safetensors") == f"{x}\f"


def test_float8_e5m2_is_read_as_ml_dtypes_saves_it(driver, tmp_path):
    np.save(tmp_path / "in.npy", np.array([2, 4096], ml_dtypes.float8_e5m2))
    assert [float(word) for word in driver(tmp_path / "in.npy").strip("[]\f").split()] == [2, 4096]


def write_npy(path, header):
    length = struct.pack("<H", len(header))
    path.write_bytes(b"\x93NUMPY\1\0" + length + header.encode() + bytes(range(1, 65)))
    return path


def test_every_spelling_of_a_dtype_means_what_it_does_to_numpy(driver, tmp_path):
    codes = [*string.ascii_letters, "?", *(f"{kind}{n}" for kind in "biufc" for n in (1, 4, 16))]
    spellings = [*(order + code for code in codes for order in ("", ">")), "<f", "=d", "|?"]
    spellings += [*np.sctypeDict, "<float32", "float_"]
    spellings = [
        descr for descr in spellings if descr not in ("f1", ">f1", "float8_e4m3fn", "float8_e5m2")
    ]
    for descr in spellings:
        header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (2,)}}"
        path = write_npy(tmp_path / "in.npy", header)
        try:
            theirs = np.load(path)
        except (TypeError, ValueError):
            theirs = None
        if theirs is None or theirs.dtype.newbyteorder("=") not in DTYPES:
            with pytest.raises(ValueError, match="it holds"):
                driver(path)
            continue
        driver(path, tmp_path / "out.npy")
        expected = theirs.astype(theirs.dtype.newbyteorder("="))
        assert contents({descr: np.load(tmp_path / "out.npy")}) == contents({descr: expected})


def test_a_header_from_python_2(driver, tmp_path):
    header = "{u'descr': u'|u1', U\"fortran_order\": False, r'shape': (3,), }"
    path = write_npy(tmp_path / "in.npy", header)
    assert driver(path) == f"{np.load(path)}\f" == "[1 2 3]\f"


@pytest.mark.parametrize("space", [" ", "\n", "\t\r\n ", " " * 100])
def test_safetensors_with_white_space_around_its_header(driver, tmp_path, space):
    header = space + '{"a": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]}}' + space
    path = tmp_path / "in.safetensors"
    path.write_bytes(struct.pack("<Q", len(header)) + header.encode() + b"\1\2")
    assert driver(path) == f"{safetensors.numpy.load_file(path)['a']}\f" == "[1 2]\f"


def test_text_with_a_space_there_is_still_shown(driver, tmp_path):
    (tmp_path / "in.safetensors").write_text("Upstream server error")
    with pytest.raises(ValueError, match='starts with "Upstream server'):
        driver(tmp_path / "in.safetensors")
