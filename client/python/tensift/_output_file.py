"""A file that appears whole or not at all."""

import os
import stat
import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_OWN_FILES = Path("/proc/self/fd")  # The one way for a file with no name to get one.


class OutputFile:
    """It lies beside its target, which it replaces on `commit` and otherwise leaves alone.

    Until then it has no name, so even a killed process leaves nothing. On a system that cannot do
    that, it has a hidden one.
    """

    def __init__(self, path: Path) -> None:
        self._target = path.resolve()  # A symbolic link stays one.
        self._hidden = self._target.with_name(f".tensift-{uuid.uuid4().hex}.part")
        try:
            self.file = _open_unnamed(self._target.parent) or self._hidden.open("xb")
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        with suppress(OSError):  # There may be no old file, and not every disk has modes.
            mode = stat.S_IMODE(self._target.stat().st_mode)
            os.chmod(self._hidden if self._hidden.exists() else self.file.fileno(), mode)

    def commit(self) -> None:
        self.file.flush()
        os.fsync(descriptor := self.file.fileno())
        if not self._hidden.exists():
            # With a descriptor, though it goes unused, Python follows the link.
            os.link(_OWN_FILES / str(descriptor), self._hidden, src_dir_fd=descriptor)
        self.file.close()
        self._hidden.replace(self._target)
        with suppress(OSError):  # Not every folder can be synced, and the file is in place by now.
            folder = os.open(self._target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def close(self) -> None:
        with suppress(OSError):  # What it could not write is not wanted.
            self.file.close()
        self._hidden.unlink(missing_ok=True)


def _open_unnamed(folder: Path) -> BinaryIO | None:
    if hasattr(os, "O_TMPFILE") and _OWN_FILES.exists():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None
