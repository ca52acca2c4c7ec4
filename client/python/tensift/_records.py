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
        namespace_limit_bytes: What each namespace may hold; None if that is the whole store.
        max_compute_time: For how many seconds a request may compute; `math.inf` if for any time.
    """

    version: str
    simd_target: str
    devices: tuple[Device, ...]
    limits: Limits
    data_dir: str | None
    data_dir_fault: str
    damaged_tensors: int
    namespace_limit_bytes: int | None
    max_compute_time: float


@dataclass(frozen=True)
class RequestInfo:
    """A call that is running or waiting on the server.

    Attributes:
        id: What `Client.cancel` takes.
        caller: A token's name, a certificate's subject, or else the namespace.
        namespace: Empty if it uses no resident tensor.
        tensors: The first few that it uses.
        age: Seconds since it arrived.
        waits_for: "upload", "memory", "worker", "tensor", "disk", "download" or "change"; None
            while it runs.
        request_id: Its "x-request-id" header.
        committed: Its write has begun to land, so `cancel` can only cut its reply short.
    """

    id: str
    caller: str
    peer: str
    namespace: str
    operation: str
    tensors: tuple[str, ...]
    age: float
    memory_bytes: int
    waits_for: str | None
    request_id: str
    committed: bool


@dataclass(frozen=True)
class NamespaceInfo:
    """What one namespace holds. `limit_bytes` is None without `--namespace-limit`."""

    name: str
    tensors: int
    kept_values: int
    used_bytes: int
    limit_bytes: int | None


Record = TypeVar("Record", Resident, Stats, Device, Limits, ServerInfo, RequestInfo, NamespaceInfo)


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


def read_request(message: Message) -> RequestInfo:
    return read_record(
        RequestInfo,
        message,
        tensors=tuple(message.tensors),
        age=message.age_millis / 1000,
        waits_for=message.waits_for or None,
    )


def read_namespace(message: Message) -> NamespaceInfo:
    return read_record(NamespaceInfo, message, limit_bytes=message.limit_bytes or None)


def read_server_info(message: Message) -> ServerInfo:
    return read_record(
        ServerInfo,
        message,
        devices=tuple(read_record(Device, device) for device in message.devices),
        limits=read_record(Limits, message.limits),
        data_dir=message.data_dir or None,
        namespace_limit_bytes=message.namespace_limit_bytes or None,
        max_compute_time=message.max_compute_millis / 1000 or math.inf,
    )
