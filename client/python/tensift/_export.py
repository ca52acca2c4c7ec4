"""Writes resident tensors to one file, as the server streams them."""

import os
import stat
import uuid
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO, BinaryIO

from tensift import _wire
from tensift._errors import Error, converting
from tensift._records import Resident, read_resident
from tensift._session import Session
from tensift._tensor_files import about, write_members
from tensift._transport import Terms


async def export_file(
    session: Session, path: Path, prefix: str, metadata: Mapping[str, str], terms: Terms
) -> Sequence[Resident]:
    with about(path):
        if path.suffix.lower() not in (".safetensors", ".npz"):
            raise ValueError("its name must end in .safetensors or .npz, which chooses the format")
        if metadata and path.suffix.lower() == ".npz":
            raise ValueError("a .npz file has no metadata; use .safetensors")
        if not all(isinstance(text, str) for pair in metadata.items() for text in pair):
            raise ValueError("the keys and values of its metadata must be str")
        if path.exists() and not path.is_file():
            raise ValueError("cannot replace a folder, a pipe or a device")
    with converting("prefix"):
        request = _wire.message_class("ExportTensorsRequest")(
            namespace=session.store.namespace, prefix=prefix
        ).SerializeToString()
    transport = session.transport

    async def attempt() -> Sequence[Resident]:
        with closing(_Draft(path, metadata)) as draft:
            await transport.stream("ExportTensors", request, terms, draft.take)
            await transport.aside(draft.commit)
        return draft.tensors

    return await transport.persist(attempt, terms, writes=False)


class _Draft:
    """A hidden file beside its target, which it replaces on `commit` and otherwise leaves alone."""

    def __init__(self, path: Path, metadata: Mapping[str, str]) -> None:
        self.tensors: list[Resident] = []
        self._metadata = metadata
        self._path, self._target = path, path.resolve()  # A symbolic link stays one.
        self._hidden = self._target.with_name(f".tensift-{uuid.uuid4().hex}.part")
        self._members: Generator[IO[bytes], None, None] | None = None
        self._begun, self._left = 0, 0  # Tensors, and the bytes that the last of those lacks.
        with ExitStack() as undo:
            try:
                self._file: BinaryIO = undo.enter_context(self._hidden.open("xb"))
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(path)) from None
            undo.callback(self._hidden.unlink, missing_ok=True)
            with suppress(FileNotFoundError):
                self._hidden.chmod(stat.S_IMODE(self._target.stat().st_mode))
            self._undo = undo.pop_all()

    def take(self, message: bytes) -> None:
        part = _wire.message_class("ExportTensorsResponse").FromString(message)
        self.tensors += map(read_resident, part.tensors)
        if data := part.chunk.data:
            self._move_on()
            if len(data) > self._left:
                raise Error("the server sent more bytes than its tensors take")
            self._left -= self._member.write(data)

    def commit(self) -> None:
        self._move_on()
        if self._left or not self._members:
            raise Error("the server's export is cut short")
        next(self._members, None)
        self._file.flush()
        os.fsync(self._file.fileno())
        self._file.close()
        self._hidden.replace(self._target)
        with suppress(OSError):  # Not every folder can be synced, and the file is in place by now.
            self._undo.callback(os.close, folder := os.open(self._target.parent, os.O_RDONLY))
            os.fsync(folder)

    def close(self) -> None:
        self._undo.close()

    def _move_on(self) -> None:
        """Goes to the next tensor that lacks bytes, if any does."""
        if self._members is None:
            members = write_members(
                self._file, self._path.suffix.lower(), self.tensors, self._metadata
            )
            self._members = self._undo.enter_context(closing(members))
        while self._left == 0 and self._begun < len(self.tensors):
            with about(self._path):
                self._member = next(self._members)
            self._left = self.tensors[self._begun].size_bytes
            self._begun += 1
