"""Runs the C++ contenders. workers/worker.h describes their side."""

import contextlib
import subprocess
import tempfile
import zlib
from pathlib import Path

import numpy as np

from tests.server_process import PROGRAMS


class Workers(contextlib.ExitStack):
    """Workers that share the given operands, and end with the `with` block."""

    def __init__(self, **operands):
        super().__init__()
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        for name, operand in operands.items():
            np.save(self._folder / name, operand)

    def start(self, name, memory, *arguments, expected):
        """The contender for a worker. It is run once now, and must give the bytes of `expected`."""
        command = [PROGRAMS.parent / "tests" / f"bench_{name}", self._folder, memory, *arguments]
        process = self.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )

        def ask(request):
            print(request, file=process.stdin, flush=True)
            if answer := process.stdout.readline():
                return float(answer)
            raise RuntimeError(f"bench_{name} ended with code {process.wait()}")

        if ask("check") != zlib.crc32(np.ascontiguousarray(expected)):
            raise RuntimeError(f"bench_{name} {' '.join(arguments)} disagrees with NumPy")
        return lambda: ask("time")
