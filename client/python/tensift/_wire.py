"""The protocol's messages, and the chunks in which elements travel.

Code from protoc runs only on a Protobuf at least as new as that protoc. The message classes are
built from a descriptor set instead, in a pool of their own, which works on every release and beside
the caller's own stubs for the same files.
"""

from importlib.resources import files
from typing import Any, TypeAlias

import numpy as np
from google.protobuf import descriptor_pb2, message_factory
from numpy.typing import NDArray

Message: TypeAlias = Any
Bytes: TypeAlias = NDArray[np.uint8]

SERVICE = "tensift.v1.TensorService"
CHUNK_BYTES = 1 << 20

# `./dev lint --fix` writes the file.
_FILES = descriptor_pb2.FileDescriptorSet.FromString(
    (files("tensift") / "protocol.binpb").read_bytes()
)
_CLASSES = message_factory.GetMessages(list(_FILES.file))

# Length-delimited fields 1 and 2: `program` or `header`, then `chunk`; in a Chunk, `name`, `data`.
_FIRST, _SECOND = b"\x0a", b"\x12"


def message_class(name: str) -> Any:
    return _CLASSES[f"tensift.v1.{name}"]


def enum_numbers(message: str, field: str) -> dict[str, int]:
    """The values that a message's enum field can have, by name, but for the unspecified one."""
    enum = message_class(message).DESCRIPTOR.fields_by_name[field].enum_type
    return {value.name: value.number for value in enum.values if value.number}


def _varint(number: int) -> bytes:
    digits = bytearray()
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])


def _read_field(message: memoryview) -> tuple[bytes, memoryview, memoryview]:
    """Splits off a length-delimited field: its tag, its contents and what follows it."""
    size, at = 0, 0
    for at, byte in enumerate(message[1:11]):
        size |= (byte & 0x7F) << (7 * at)
        if byte < 0x80:
            break
    rest = message[at + 2 :]
    return bytes(message[:1]), rest[:size], rest[size:]


# Protobuf would copy each chunk two more times in each direction, so their three fields are framed
# here.
def _framed(tag: bytes, name: str, data: Bytes, after: bytes = b"") -> bytes:
    label = name.encode()
    head = _FIRST + _varint(len(label)) + label + _SECOND + _varint(data.size)
    return b"".join((tag, _varint(len(head) + data.size), head, data.data, after))


def encode_chunk(name: str, data: Bytes) -> bytes:
    """An ExecuteBidiRequest with one chunk."""
    return _framed(_SECOND, name, data)


def encode_part(name: str, offset: int, data: Bytes) -> bytes:
    """An UploadPartRequest."""
    rest = message_class("UploadPartRequest")(offset=offset).SerializeToString()
    return _framed(_FIRST, name, data, rest)


def decode_chunk(message: bytes) -> tuple[str, Bytes]:
    """The name and the bytes of the chunk in an ExecuteStreamResponse."""
    tag, chunk, after_chunk = _read_field(memoryview(message))
    name_tag, name, rest = _read_field(chunk)
    data_tag, data, after_data = _read_field(rest)
    if (tag, name_tag, data_tag) == (_SECOND, _FIRST, _SECOND) and not (after_chunk or after_data):
        return str(name, "utf-8"), np.frombuffer(data, np.uint8)
    parsed = message_class("ExecuteStreamResponse").FromString(message).chunk  # A newer server's.
    return parsed.name, np.frombuffer(parsed.data, np.uint8)


def as_bytes(array: NDArray[Any]) -> Bytes:
    """The elements as the wire has them. A view, if that is how they lie in memory."""
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)


def chunk_at(array: NDArray[Any], offset: int) -> Bytes:
    """`as_bytes(array)[offset:][:CHUNK_BYTES]`, so that no layout costs a copy of the whole."""
    start = offset // array.itemsize
    return _elements(array, start, min(start + CHUNK_BYTES // array.itemsize, array.size))


def _elements(array: NDArray[Any], start: int, stop: int) -> Bytes:
    if array.flags.c_contiguous or array.ndim == 1:
        return as_bytes(array.reshape(-1)[start:stop])
    row = array.size // len(array)
    first, end = start // row, -(-stop // row)
    if row * array.itemsize <= CHUNK_BYTES // 8:
        rows = as_bytes(array[first:end])
        return rows[(start - first * row) * array.itemsize : (stop - first * row) * array.itemsize]
    return np.concatenate(
        [
            _elements(array[at], max(start - at * row, 0), min(stop - at * row, row))
            for at in range(first, end)
        ]
    )
