"""Runs `tensift loadtest` against a server."""

import contextlib
import json
import subprocess
import time

from tests.server_process import PROGRAMS, START_SECONDS


def command(server, *options):
    against = ["--server", server.address, "--format", "json"]
    return [PROGRAMS / "tensift", "loadtest", *against, *options]


def loadtest(server, *options):
    """Its report."""
    return json.loads(subprocess.check_output(command(server, "--max-errors", "0", *options)))


@contextlib.contextmanager
def running_loadtest(server, *options):
    """Keeps the load up for the `with` block, which begins once the server has answered it."""
    logged = server.log()
    bounded = command(server, *options, "--duration", f"{2 * START_SECONDS}s")
    with subprocess.Popen(bounded, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and "masked_select" not in server.log()[len(logged) :]:
                time.sleep(0.1)
            yield
            if process.poll() is not None:
                raise RuntimeError(f"the load ended early, with code {process.returncode}")
        finally:
            process.terminate()
