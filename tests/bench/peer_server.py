"""A peer's server is a process that prints its port, and serves until its standard input ends."""

import contextlib
import subprocess


@contextlib.contextmanager
def peer_server(*command):
    """Yields the address."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield f"127.0.0.1:{int(process.stdout.readline())}"
