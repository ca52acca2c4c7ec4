"""What the server reports, as plain records."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

import numpy as np

from tensift._arrays import Array, dtype_from_wire
from tensift._wire import Message


@dataclass(frozen=True)
class Resident:
    """A tensor that the server keeps, without its elements.

    Attributes:
        version: Larger after each write, and never used twice.
        device: "cpu" or "cuda:N".
        ttl: Seconds until it is deleted; `math.inf` if never.
        saved_version: The version that a crash would bring back; None if the tensor is not durable.
    """

    name: str
    version: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    device: str
    size_bytes: int
    ttl: float
    saved_version: int | None


@dataclass(frozen=True)
class Stats:
    """Where a request ran, and what it cost there."""

    device: str
    queue_nanos: int
    compute_nanos: int
    peak_bytes: int


@dataclass(frozen=True)
class Reply:
    """The result of `Client.execute`, and each answer of `Client.watch`.

    Attributes:
        outputs: One array for each value that was asked for, in order.
        residents: Each resident tensor read or written, by name; a written one as it is now.
        appended: Where the rows landed in each tensor that was appended to, by name.
    """

    outputs: tuple[Array, ...]
    residents: dict[str, Resident]
    stats: Stats
    appended: dict[str, slice] = field(default_factory=dict)


@dataclass(frozen=True)
class Imported:
    """The result of `Client.import_file`, or in a dry run what that would be.

    Attributes:
        names: Those of the stored tensors, in the file's order.
        replaced: The tensors that had any of those names.
    """

    names: tuple[str, ...]
    replaced: tuple[Resident, ...]


@dataclass(frozen=True)
class Device:
    """Somewhere that requests run. `fault` says why it takes no more; empty while it works."""

    name: str
    description: str
    workers: int
    memory_limit_bytes: int
    memory_used_bytes: int
    store_limit_bytes: int
    store_used_bytes: int
    fault: str


@dataclass(frozen=True)
class Limits:
    """What one request may hold."""

    max_message_bytes: int
    max_steps: int
    max_operands: int
    max_name_bytes: int
    max_list_elements: int


@dataclass(frozen=True)
class ServerInfo:
    """What a server is and can do.

    Attributes:
        devices: The CPU, then each GPU.
        data_dir: The folder on the server in which writes are durable; None if it has none.
        data_dir_fault: Why that takes no more writes until a restart; empty while it works.
        damaged_tensors: How many tensors in it are not served. The server's log names them.
    """

    version: str
    simd_target: str
    devices: tuple[Device, ...]
    limits: Limits
    data_dir: str | None
    data_dir_fault: str
    damaged_tensors: int


Record = TypeVar("Record", Resident, Stats, Device, Limits, ServerInfo)


def read_record(kind: type[Record], message: Message, **converted: Any) -> Record:
    """Fills the fields that `converted` lacks from the message's fields of the same names."""
    names = (each.name for each in fields(kind) if each.name not in converted)
    return kind(**{name: getattr(message, name) for name in names}, **converted)


def read_resident(message: Message) -> Resident:
    return read_record(
        Resident,
        message,
        dtype=dtype_from_wire(message.dtype),
        shape=tuple(message.shape),
        ttl=message.ttl_millis / 1000 if message.HasField("ttl_millis") else math.inf,
        saved_version=message.saved_version or None,
    )


def read_server_info(message: Message) -> ServerInfo:
    return read_record(
        ServerInfo,
        message,
        devices=tuple(read_record(Device, device) for device in message.devices),
        limits=read_record(Limits, message.limits),
        data_dir=message.data_dir or None,
    )
