"""Stores the tensors of a file, after checking all that could refuse one of them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from tensift._arrays import dtype_from_wire, dtype_to_wire
from tensift._errors import AlreadyExistsError, DtypeError, Error, NotFoundError, error_for
from tensift._operands import tensor
from tensift._records import Imported, Resident, ServerInfo, read_server_info
from tensift._session import Session
from tensift._tensor_files import Member, about, check_members
from tensift._writes import Write, store_step

Members: TypeAlias = Mapping[str, Member]

_MOST_BATCH_BYTES = 256 << 20  # The client holds this much of a file at a time, or else one tensor.
_MOST_LISTED = 20


class Importer:
    def __init__(self, session: Session, prefix: str, replace: bool, timeout: float | None) -> None:
        self._session, self._prefix = session, prefix
        self._replace, self._timeout = replace, timeout

    async def run(self, path: Path, raw_dtype: Any, dry_run: bool) -> Imported:
        session = self._session
        if not isinstance(self._prefix, str):
            raise DtypeError(f"prefix must be a str, not {type(self._prefix).__name__}")
        if raw_dtype is not None:
            raw_dtype = dtype_from_wire(dtype_to_wire(raw_dtype, "raw_dtype"))
        with path.open("rb") as file:
            with about(path):
                found = await session.transport.aside(partial(check_members, file, path, raw_dtype))
                if not found:
                    raise ValueError("it holds no tensors")
            members = {self._prefix + name: member for name, member in found.items()}
            replaced = {name: old for name in members if (old := await self._describe(name))}
            if replaced and not (self._replace or dry_run):
                raise AlreadyExistsError(
                    f"nothing was imported, since it would replace {_listed(list(replaced))};"
                    " replace=True allows that, and a prefix gives other names"
                )
            terms = session.terms(self._timeout)
            info = read_server_info(await session.call("GetServerInfo", terms))
            batches = list(_batches(members, replaced, info))
            growth = _check_room(batches, replaced, info)
            if info.namespace_limit_bytes is not None:
                await self._check_namespace(growth, info.namespace_limit_bytes)
            if not dry_run:
                await self._store_all(batches)
        return Imported(tuple(members), tuple(replaced.values()))

    async def _check_namespace(self, growth: int, limit: int) -> None:
        session = self._session
        pages = await session.pages("ListNamespaces", session.terms(self._timeout))
        used = {each.name: each.used_bytes for page in pages for each in page.namespaces}
        free = max(limit - used.get(session.store.namespace, 0), 0)
        if growth > free:
            raise _no_room(growth, "namespace", free)

    async def _describe(self, name: str) -> Resident | None:
        """Asking about a name also has the server check it."""
        try:
            terms = self._session.terms(self._timeout)
            return await self._session.manage("DescribeTensor", name, terms)
        except Error as error:
            is_damaged = error.reason == "STORAGE_FAILED"
            if isinstance(error, NotFoundError) or (is_damaged and self._replace):
                return None
            raise

    async def _store_all(self, batches: Sequence[Members]) -> None:
        done, total = 0, sum(map(len, batches))
        for batch in batches:
            try:
                await self._store(batch)
            except Error as error:
                if done:
                    error.args = (
                        f"after {done} of the file's {total} tensors were imported: {error}",
                    )
                raise
            done += len(batch)

    async def _store(self, batch: Members) -> None:
        arrays = await self._session.transport.aside(lambda: [it.read() for it in batch.values()])
        steps = [
            store_step(name, tensor("x", array), if_absent=not self._replace)
            for name, array in zip(batch, arrays, strict=True)
        ]
        await Write(self._session, steps).store({"timeout": self._timeout})


def _listed(names: Sequence[str]) -> str:
    first = ", ".join(map(repr, names[:_MOST_LISTED]))
    return f"{first} and {more} more" if (more := len(names) - _MOST_LISTED) > 0 else first


def _growth(member: Member, old: Resident | None) -> int:
    """What the member adds to the store."""
    freed = _stored_bytes(old.size_bytes) if old else 0
    return _stored_bytes(member.nbytes) - freed


def _stored_bytes(size: int) -> int:
    """What the server counts a tensor as."""
    return size + (3 << 10) if size < 256 << 10 else size


def _padded(size: int) -> int:
    """The most memory that a server takes for so many bytes."""
    return size + min(size // 8, 16 << 20)


def _batches(
    members: Members, replaced: Mapping[str, Resident], info: ServerInfo
) -> Iterator[Members]:
    """Those that make room go first. A batch fits the memory that even a full store leaves."""
    cpu, limits = info.devices[0], info.limits
    room = min(_MOST_BATCH_BYTES, (cpu.memory_limit_bytes - cpu.store_limit_bytes) // 2)
    batch: dict[str, Member] = {}
    size = 0
    for name in sorted(members, key=lambda name: _growth(members[name], replaced.get(name)) > 0):
        is_full = len(batch) == min(limits.max_steps, limits.max_operands)
        if batch and (is_full or size + members[name].nbytes > room):
            yield batch
            batch, size = {}, 0
        batch[name] = members[name]
        size += members[name].nbytes
    yield batch


def _check_room(
    batches: Sequence[Members], replaced: Mapping[str, Resident], info: ServerInfo
) -> int:
    """Returns how much the store grows.

    The memory is an estimate, so a lone batch is left to the server, which refuses it whole.
    """
    store = sum(max(it.store_limit_bytes - it.store_used_bytes, 0) for it in info.devices)
    memory = sum(
        it.memory_limit_bytes - min(it.memory_used_bytes, it.store_used_bytes // 8 * 9)
        for it in info.devices
    )
    growth = 0
    for batch in batches:
        first = next(iter(batch))
        if (
            len(batches) > 1
            and first in replaced
            and _padded(batch[first].nbytes) > memory - growth
        ):
            raise error_for(
                "MEMORY_LIMIT",
                f"nothing was imported: replacing {first!r} takes memory for both; delete it"
                " first, or raise --memory-limit",
            )
        growth += sum(_growth(member, replaced.get(name)) for name, member in batch.items())
    if growth > store:
        raise _no_room(growth, "store", store)
    return growth


def _no_room(growth: int, where: str, free: int) -> Error:
    return error_for(
        "STORE_FULL",
        f"nothing was imported: the file needs {growth} bytes more and the {where} has"
        f" {free} free; delete a tensor, or raise --{where}-limit",
    )
