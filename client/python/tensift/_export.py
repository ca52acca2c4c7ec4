"""Writes resident tensors to one file, as the server streams them."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from tensift import _wire
from tensift._errors import Error, converting
from tensift._output_file import OutputFile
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
        with (
            closing(OutputFile(path)) as output,
            closing(_Filler(output.file, path, metadata)) as filler,
        ):
            await transport.stream("ExportTensors", request, terms, filler.take)
            filler.finish()
            await transport.aside(output.commit)
        return filler.tensors

    return await transport.persist(attempt, terms, writes=False)


class _Filler:
    """Takes the messages of one attempt into a file."""

    def __init__(self, file: BinaryIO, path: Path, metadata: Mapping[str, str]) -> None:
        self.tensors: list[Resident] = []
        self._path = path
        # It looks at the tensors only once it is asked for the first, when all have come.
        self._members = write_members(file, path.suffix.lower(), self.tensors, metadata)
        self._begun, self._left = 0, 0  # Tensors, and the bytes that the last of those lacks.

    def take(self, message: bytes) -> None:
        part = _wire.message_class("ExportTensorsResponse").FromString(message)
        self.tensors += map(read_resident, part.tensors)
        if data := part.chunk.data:
            self._move_on()
            if len(data) > self._left:
                raise Error("the server sent more bytes than its tensors take")
            self._left -= self._member.write(data)

    def finish(self) -> None:
        self._move_on()
        if self._left or not self.tensors:
            raise Error("the server's export is cut short")
        next(self._members, None)

    def close(self) -> None:
        self._members.close()

    def _move_on(self) -> None:
        """Goes to the next tensor that lacks bytes, if any does."""
        while self._left == 0 and self._begun < len(self.tensors):
            with about(self._path):
                self._member = next(self._members)
            self._left = self.tensors[self._begun].size_bytes
            self._begun += 1
