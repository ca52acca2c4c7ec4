"""The safetensors format: a header's length in eight bytes, the header, and the elements."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensift._arrays import BFLOAT16, FLOAT8_E4M3FN, FLOAT8_E5M2
from tensift._records import Resident

_METADATA = "__metadata__"
_MOST_HEADER_BYTES = 100_000_000  # The reference reader's limit.

_DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    "BF16": BFLOAT16,
    "F8_E4M3": FLOAT8_E4M3FN,
    "F8_E5M2": FLOAT8_E5M2,
    "C64": np.dtype("<c8"),
    **{f"F{8 * width}": np.dtype(f"<f{width}") for width in (2, 4, 8)},
    **{f"{k.upper()}{8 * width}": np.dtype(f"<{k}{width}") for k in "iu" for width in (1, 2, 4, 8)},
}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
# The format lacks it, so it is written as pairs of floats, with a mark in the metadata.
_PAIRED = np.dtype("<c16")


class Entry(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int  # In the file.

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self, file: BinaryIO) -> NDArray[Any]:
        file.seek(self.offset)
        return np.fromfile(file, np.uint8, self.nbytes).view(self.dtype).reshape(self.shape)


def write_header(
    file: BinaryIO, tensors: Sequence[Resident], metadata: Mapping[str, str]
) -> dict[str, int]:
    """Returns where in the file each tensor's elements belong."""
    header: dict[str, Any] = {}
    notes = dict(metadata)
    end = 0
    # With the widest dtypes first, every tensor is aligned for a reader that maps the file.
    for tensor in sorted(tensors, key=lambda tensor: -min(tensor.dtype.itemsize, 8)):
        if tensor.name == _METADATA:
            raise ValueError(f"the format reserves the name {_METADATA}")
        code, shape = _CODES.get(tensor.dtype), tensor.shape
        if tensor.dtype == _PAIRED:
            code, shape = "F64", (*shape, 2)
            notes[f"tensift.dtype.{tensor.name}"] = _PAIRED.name
        span = [end, end := end + tensor.size_bytes]
        header[tensor.name] = {"dtype": code, "shape": shape, "data_offsets": span}
    first = {_METADATA: dict(sorted(notes.items()))} if notes else {}
    text = json.dumps(first | header, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    _check_header_size(len(text))
    start = file.write(len(text).to_bytes(8, "little") + text)
    return {tensor.name: start + header[tensor.name]["data_offsets"][0] for tensor in tensors}


def read_header(file: BinaryIO) -> dict[str, Entry]:
    """Raises ValueError unless the tensors fill the rest of the file, with no gap or overlap."""
    length = int.from_bytes(file.read(8), "little")
    _check_header_size(length)
    try:
        header = json.loads(file.read(length), object_pairs_hook=_without_repeats)
        metadata = dict(header.pop(_METADATA, None) or {})
        entries = {name: _entry(name, it, metadata, 8 + length) for name, it in header.items()}
    except (json.JSONDecodeError, AttributeError, KeyError, RecursionError, TypeError) as error:
        raise ValueError(f"its header is truncated or damaged ({error!r})") from None
    end = 8 + length
    for entry in sorted(entries.values(), key=lambda entry: (entry.offset, entry.nbytes)):
        if entry.offset != end:
            raise ValueError("its header is damaged: its tensors overlap, or leave a gap")
        end += entry.nbytes
    if (size := os.fstat(file.fileno()).st_size) != end:
        fault = "is truncated" if size < end else "has bytes after its last tensor"
        raise ValueError(f"the file {fault}: it takes {size} bytes, and its tensors end at {end}")
    return entries


def _entry(name: str, fields: Any, metadata: Mapping[str, str], start: int) -> Entry:
    if fields["dtype"] not in _DTYPES:
        raise ValueError(f"member {name!r}: its dtype {fields['dtype']!r} is unsupported")
    begin, end = fields["data_offsets"]
    entry = Entry(_DTYPES[fields["dtype"]], tuple(fields["shape"]), start + begin)
    is_marked = metadata.get(f"tensift.dtype.{name}") == _PAIRED.name
    if is_marked and (fields["dtype"], entry.shape[-1:]) == ("F64", (2,)):
        entry = entry._replace(dtype=_PAIRED, shape=entry.shape[:-1])
    counts = (*entry.shape, begin, end)
    if any(type(n) is not int or n < 0 for n in counts) or entry.nbytes != end - begin:
        raise ValueError(f"member {name!r}: its shape and its data_offsets disagree")
    return entry


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(distinct := dict(pairs)) < len(pairs):
        raise ValueError("its header is damaged: it has a name twice")
    return distinct


def _check_header_size(length: int) -> None:
    if length > _MOST_HEADER_BYTES:
        raise ValueError(f"its header takes {length} bytes; the most is {_MOST_HEADER_BYTES}")
