"""Runs the real tensiftd for tests and benchmarks."""

import os
import re
import select
import signal
import subprocess
import tempfile
from pathlib import Path

PROGRAMS = Path(__file__).parent.parent / "build" / "bin"
# Has a tensiftd whose two GPUs are the PTX runner's.
ON_PTX = PROGRAMS.parent / "tests" / "ptx" / "bin"
# For the tests that any one GPU can run.
WITH_GPU = Path(os.environ.get("TENSIFT_GPU_PROGRAMS", ON_PTX))
START_SECONDS = 60


def fails_to_start(*flags, env=None, programs=PROGRAMS):
    """Returns the complaint of a tensiftd that must exit at once."""
    listen = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
    command = [programs / "tensiftd", *listen, *flags]
    run = subprocess.run(command, capture_output=True, text=True, env=env, timeout=START_SECONDS)
    assert run.returncode != 0
    assert not run.stdout
    return run.stderr


class Server:
    """A tensiftd on a free loopback port, unless the flags say where to listen.

    Its writes are durable, in a folder that goes when it is stopped, unless the flags or the
    variables choose, or `own_folder` is false.
    """

    def __init__(self, *flags, env=None, programs=PROGRAMS, stderr=None, own_folder=True):
        self._folder = tempfile.TemporaryDirectory()
        defaults = {"TENSIFT_DATA_DIR": self._folder.name} if own_folder else {}
        env = defaults | dict(os.environ if env is None else env)
        flags = [str(flag) for flag in flags]
        if "--listen" not in flags:
            flags += ["--listen", "127.0.0.1:0"]
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        self.process = subprocess.Popen(
            [programs / "tensiftd", *flags],
            stdout=subprocess.PIPE,
            stderr=stderr or self._log,
            text=True,
            env=env,
        )
        with self.process.stdout as stdout:
            ready, _, _ = select.select([stdout], [], [], START_SECONDS)
            line = stdout.readline() if ready else ""
        if not line.startswith("listening on "):
            self.kill()
            raise RuntimeError(f"tensiftd did not start: {self.log()}")
        self.address = line.removeprefix("listening on ").strip()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def log(self):
        return Path(self._log.name).read_text()

    def peak_resident_bytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024

    def threads(self):
        return len(list(Path(f"/proc/{self.process.pid}/task").iterdir()))

    def stop(self):
        """Asks for a clean stop, and returns the exit code."""
        self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(timeout=60)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()
