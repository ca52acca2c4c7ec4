"""Stores the tensors of a file, after checking all that could refuse one of them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tensift._errors import AlreadyExistsError, Error, NotFoundError, error_for
from tensift._operands import tensor
from tensift._records import Imported, Resident, ServerInfo, read_server_info
from tensift._session import Session
from tensift._tensor_files import Member, about, check_members
from tensift._writes import Write, store_step

_MOST_BATCH_BYTES = 256 << 20  # The client holds this much of a file at a time, or else one tensor.
_LEAST_STORED_BYTES = 1 << 10  # What the server counts a smaller tensor as.
_MOST_LISTED = 20


class Importer:
    def __init__(self, session: Session, prefix: str, replace: bool, timeout: float | None) -> None:
        self._session, self._prefix = session, prefix
        self._replace, self._timeout = replace, timeout

    async def run(self, path: Path, raw_dtype: Any, dry_run: bool) -> Imported:
        session = self._session
        with path.open("rb") as file:
            with about(path):
                found = await session.transport.aside(partial(check_members, file, path, raw_dtype))
                if not found:
                    raise ValueError("it holds no tensors")
            members = {self._prefix + name: member for name, member in found.items()}
            replaced = [old for name in members if (old := await self._describe(name))]
            if replaced and not (self._replace or dry_run):
                raise AlreadyExistsError(
                    f"nothing was imported, since it would replace {_listed(replaced)};"
                    " replace=True allows that, and a prefix gives other names"
                )
            info = read_server_info(
                await session.call("GetServerInfo", session.terms(self._timeout))
            )
            _check_room(members, replaced, info)
            if not dry_run:
                await self._store_all(members, info)
        return Imported(tuple(members), tuple(replaced))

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

    async def _store_all(self, members: Mapping[str, Member], info: ServerInfo) -> None:
        done = 0
        for batch in _batches(members, info):
            try:
                await self._store(batch)
            except Error as error:
                if done:
                    error.add_note(f"The first {done} of the file's {len(members)} were imported.")
                raise
            done += len(batch)

    async def _store(self, batch: Mapping[str, Member]) -> None:
        arrays = await self._session.transport.aside(lambda: [it.read() for it in batch.values()])
        steps = [
            store_step(name, tensor("x", array), if_absent=not self._replace)
            for name, array in zip(batch, arrays, strict=True)
        ]
        await Write(self._session, steps).store({"timeout": self._timeout})


def _listed(tensors: Sequence[Resident]) -> str:
    names = ", ".join(repr(tensor.name) for tensor in tensors[:_MOST_LISTED])
    return f"{names} and {more} more" if (more := len(tensors) - _MOST_LISTED) > 0 else names


def _check_room(
    members: Mapping[str, Member], replaced: Sequence[Resident], info: ServerInfo
) -> None:
    needed = sum(max(member.nbytes, _LEAST_STORED_BYTES) for member in members.values())
    needed -= sum(max(old.size_bytes, _LEAST_STORED_BYTES) for old in replaced)
    free = sum(max(it.store_limit_bytes - it.store_used_bytes, 0) for it in info.devices)
    if needed > free:
        raise error_for(
            "STORE_FULL",
            f"nothing was imported, since the file needs {needed} bytes more and the store has"
            f" {free} free; delete a tensor, or raise --store-limit",
        )


def _batches(members: Mapping[str, Member], info: ServerInfo) -> Iterator[dict[str, Member]]:
    """A batch that replaces tensors needs memory beside theirs, which even a full store leaves."""
    cpu, limits = info.devices[0], info.limits
    room = min(_MOST_BATCH_BYTES, (cpu.memory_limit_bytes - cpu.store_limit_bytes) // 2)
    batch: dict[str, Member] = {}
    size = 0
    for name, member in members.items():
        is_full = len(batch) == min(limits.max_steps, limits.max_operands)
        if batch and (is_full or size + member.nbytes > room):
            yield batch
            batch, size = {}, 0
        batch[name] = member
        size += member.nbytes
    yield batch
