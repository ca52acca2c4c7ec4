"""Files of named tensors, read one tensor at a time and written a piece at a time."""

import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensift import _safetensors
from tensift._arrays import ML_DTYPES, dtype_to_wire
from tensift._errors import Error, InvalidValueError
from tensift._records import Resident

# The comments of the .npz members that NumPy takes for raw bytes.
_MARKS = {dtype: f"tensift.dtype={dtype.name}".encode() for dtype in ML_DTYPES}
_MARKED = {mark: dtype for dtype, mark in _MARKS.items()}
_MAC_FOLDER = "__MACOSX/"


@contextmanager
def about(what: object) -> Iterator[None]:
    """Names the file, or the member, in a complaint about what it holds."""
    try:
        yield
    except (ValueError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error) as cause:
        error = InvalidValueError(f"{what}: {cause}")
        error.reason = "BAD_FILE"
        raise error from None


class Member(NamedTuple):
    nbytes: int
    read: Callable[[], NDArray[Any]]


def check_members(file: BinaryIO, path: Path, raw_dtype: Any) -> dict[str, Member]:
    """The tensors of a file, each known to be readable. The content decides the format."""
    start = file.read(9)
    file.seek(0)
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        array = _read_npy(file, raw_dtype)
        return {path.stem: Member(array.nbytes, lambda: array)}
    if start[8:] == b"{" or (start[8:].isspace() and not any(start[4:8])):
        members = _safetensors.read_header(file).items()
        return {name: Member(member.nbytes, partial(member.read, file)) for name, member in members}
    if start.startswith(b"PK"):
        return _check_npz(zipfile.ZipFile(file), raw_dtype)
    raise ValueError(f"it is not a .npy, .npz or safetensors file: it starts with {start!r}")


def _check_npz(archive: zipfile.ZipFile, raw_dtype: Any) -> dict[str, Member]:
    def read(entry: zipfile.ZipInfo) -> NDArray[Any]:
        with about(f"member {entry.filename!r}"):
            if entry.flag_bits & 1:
                raise ValueError("it is encrypted")
            with archive.open(entry) as member:
                return _read_npy(member, _MARKED.get(entry.comment, raw_dtype))

    members: dict[str, Member] = {}
    for entry in archive.infolist():
        # Archivers add entries for folders, and the one of macOS for file attributes.
        if entry.is_dir() or entry.filename.startswith(_MAC_FOLDER):
            continue
        if (name := entry.filename.removesuffix(".npy")) in members:
            raise ValueError(f"two members are called {name!r}")
        members[name] = Member(read(entry).nbytes, partial(read, entry))
    return members


def _read_npy(file: IO[bytes], raw_dtype: Any) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.lib.format.read_array(file, allow_pickle=False)
    except MemoryError as error:
        raise ValueError(f"it is damaged, or too large for this machine: {error}") from None
    if raw_dtype is not None and array.dtype == np.dtype(f"V{np.dtype(raw_dtype).itemsize}"):
        array = array.view(raw_dtype)
    if meant := [d.name for d in ML_DTYPES if array.dtype == np.dtype(f"V{d.itemsize}")]:
        raise ValueError(
            f"it holds raw {array.itemsize}-byte values, which is ambiguous: NumPy saves {meant[0]}"
            f' that way. If that is what they are, pass raw_dtype="{meant[0]}"'
        )
    try:
        dtype_to_wire(array.dtype, "its dtype")
    except Error as error:
        raise ValueError(str(error)) from None
    return array


def write_members(
    file: BinaryIO, suffix: str, tensors: Sequence[Resident], metadata: Mapping[str, str]
) -> Generator[IO[bytes], None, None]:
    """Yields, for each tensor in turn, where to write its bytes. The file is whole at the end."""
    if suffix == ".safetensors":
        for offset in _safetensors.write_header(file, tensors, metadata).values():
            file.seek(offset)
            yield file
        return
    with zipfile.ZipFile(file, "w") as archive:
        for tensor in tensors:
            if tensor.name.startswith(_MAC_FOLDER):
                raise ValueError(f"the name {tensor.name!r} is in a folder that archivers reserve")
            entry = zipfile.ZipInfo(f"{tensor.name}.npy")
            entry.comment = _MARKS.get(tensor.dtype, b"")
            descr = f"<V{tensor.dtype.itemsize}" if entry.comment else tensor.dtype.str
            header = {"descr": descr, "fortran_order": False, "shape": tensor.shape}
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                yield member
