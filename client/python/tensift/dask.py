"""An array spread by row blocks over several servers, as a Dask array.

Example:
    points = tensift.dask.put("points", x, ["a:50051", "b:50051", "c:50051"])
    points[points[:, 2] > 0.5].compute()  # Each server filters its blocks.
    points[points < 0] = 0                # Each server patches its blocks.
"""

import contextlib
import math
import operator
import re
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import compute, tokenize

from tensift._arrays import TensorLike, to_numpy
from tensift._blocking import Client
from tensift._dask_array import ResidentArray
from tensift._dask_blocks import BlockClient, homes_of, task
from tensift._errors import Error, InvalidValueError, NotFoundError
from tensift._read_only import plain
from tensift._records import Resident

__all__ = ["ResidentArray", "delete", "open", "put"]

_BLOCK_BYTES = 64 << 20


def _connect(servers: Sequence[str], options: dict[str, Any]) -> list[Client]:
    if isinstance(servers, str) or not servers:
        raise InvalidValueError(f"servers must be a list of addresses, not {servers!r}")
    return [BlockClient(address, **options) for address in dict.fromkeys(servers)]


class _Stored(NamedTuple):
    generation: int  # Shared by the blocks of one put, and larger for a later put.
    position: int
    total: int
    client: Client
    resident: Resident


def _find(name: str, clients: list[Client]) -> Iterator[_Stored]:
    pattern = re.compile(rf"{re.escape(name)}/(\d+)/(\d+)-of-(\d+)")
    for client in clients:
        for resident in client.list(f"{name}/"):
            if match := pattern.fullmatch(resident.name):
                yield _Stored(int(match[1]), int(match[2]), int(match[3]), client, resident)


def _discard(stored: _Stored) -> None:
    with contextlib.suppress(NotFoundError):  # Another put or delete came first.
        stored.client.delete(stored.resident.name)


def put(
    name: str,
    x: TensorLike,
    servers: Sequence[str],
    *,
    rows_per_block: int | None = None,
    transient: bool = False,
    **options: Any,
) -> ResidentArray:
    """Deals x's row blocks out to the servers in turn, as the tensors `NAME/GENERATION/I-of-N`.

    An older array of that name is deleted last, once every new block is durable. So x may be made
    from it, and a failed upload or a crash leaves one of the two whole.

    Args:
        x: An array-like, or a Dask array, whose blocks go from the workers to the servers.
        rows_per_block: By default a Dask array keeps its own, and anything else gets blocks of at
            most 64 MiB, the same number on each server.
        transient: Keep the blocks off the disk, so that a restart loses the array.
        options: The arguments of `tensift.Client`. A token travels to the workers in the tasks,
            and TLS files must lie at the same paths there.
    """
    clients = _connect(servers, options)
    in_dask = isinstance(x, da.Array)
    x = x if in_dask else to_numpy(x, "x")
    if x.ndim == 0:
        raise InvalidValueError("x is 0-d, so it has no rows to spread")
    if rows_per_block is not None and operator.index(rows_per_block) < 1:
        raise InvalidValueError(f"rows_per_block is {rows_per_block}, and must be positive")
    if in_dask:
        whole_rows = {0: rows_per_block} | dict.fromkeys(range(1, x.ndim), -1)
        parts = list(plain(x).rechunk(whole_rows).to_delayed().ravel())
    else:
        count = len(clients) * max(1, math.ceil(x.nbytes / len(clients) / _BLOCK_BYTES))
        step = rows_per_block or max(1, math.ceil(len(x) / count))
        parts = [x[start : start + step] for start in range(0, max(1, len(x)), step)]
    # The clock keeps concurrent puts apart, and the stored generations guard against a slow one.
    generation = max([time.time_ns(), *(old.generation + 1 for old in _find(name, clients))])
    uploads = [
        task(
            _upload,
            clients[i % len(clients)],
            f"{name}/{generation}/{i}-of-{len(parts)}",
            transient,
        )(part)
        for i, part in enumerate(parts)
    ]
    try:
        # What is in this process goes straight to the servers, and not by way of a cluster.
        for error in compute(*uploads, scheduler=None if in_dask else "threads"):
            if error:
                raise error
    except BaseException:
        _withdraw(name, generation, clients)
        raise
    for stored in _find(name, clients):
        if stored.generation < generation:
            _discard(stored)
    return open(name, servers, **options)


def _upload(client: Client, name: str, transient: bool, block: TensorLike) -> Error | None:
    """Returns its error: if it raised, Dask would return with other uploads still under way."""
    try:
        client.put(name, block, transient=transient)
    except Error as error:
        return error
    return None


def _withdraw(name: str, generation: int, clients: list[Client]) -> None:
    for client in clients:
        with contextlib.suppress(Error):  # A server that is down must not hold up the others.
            for stored in _find(name, [client]):
                if stored.generation == generation:
                    _discard(stored)


def _newest(name: str, clients: list[Client]) -> list[_Stored]:
    """The blocks, in order, of the newest whole generation, or else of the newest."""
    generations: dict[int, dict[int, _Stored]] = {}
    for stored in _find(name, clients):
        # A server that is listed under two addresses shows each block twice.
        generations.setdefault(stored.generation, {}).setdefault(stored.position, stored)
    return max(
        ([blocks[i] for i in sorted(blocks)] for blocks in generations.values()),
        key=lambda found: (len(found) == found[0].total, found[0].generation),
        default=[],
    )


def open(name: str, servers: Sequence[str], **options: Any) -> ResidentArray:
    """The array that `put` spread over these servers, which may be listed in any order."""
    if not (found := _newest(name, _connect(servers, options))):
        raise NotFoundError(f"none of {', '.join(servers)} has a block of {name!r}")
    first = found[0]
    if missing := sorted(set(range(first.total)) - {stored.position for stored in found}):
        raise NotFoundError(
            f"{name!r} has {first.total} blocks, and {len(missing)} are on none of"
            f" {', '.join(servers)}, starting with block {missing[0]}"
        )
    kinds = {(s.total, s.resident.dtype, s.resident.shape[1:]) for s in found}
    if len(kinds) > 1:
        raise InvalidValueError(f"the blocks of {name!r} come from different arrays; put it again")
    blocks = [stored.client.resident(stored.resident.name) for stored in found]
    empty = np.empty((0, *first.resident.shape[1:]), first.resident.dtype)
    lengths = tuple(stored.resident.shape[0] for stored in found)
    origin = tokenize(name, first.generation, homes_of(blocks))
    return ResidentArray._from_parts(blocks, empty, lengths, origin)


def delete(name: str, servers: Sequence[str], **options: Any) -> None:
    """Deletes whichever blocks of the array these servers have."""
    for stored in _find(name, _connect(servers, options)):
        _discard(stored)
