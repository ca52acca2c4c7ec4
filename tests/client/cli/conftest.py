import json
import os
import pty
import subprocess
import uuid

import pytest

from tests.server_process import PROGRAMS


class Cli:
    """The real tensift, in a folder and a namespace of its own."""

    def __init__(self, address, folder):
        self.folder = folder
        self.env = {
            "PATH": f"{PROGRAMS}{os.pathsep}{os.defpath}",
            "TENSIFT_SERVER": address,
            "TENSIFT_NAMESPACE": uuid.uuid4().hex,
        }

    def start(self, *words, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        command = [PROGRAMS / "tensift", *words]
        return subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **streams)

    def run(self, *words, **streams):
        with self.start(*words, **streams) as process:
            output, errors = process.communicate(timeout=120)
        return process.returncode, output, errors

    def __call__(self, *words):
        """What a command prints, less the last newline. It must succeed without a complaint."""
        code, output, errors = self.run(*words)
        assert (code, errors) == (0, "")
        return output.removesuffix("\n")

    def refusal(self, code, *words):
        """What a command says as it fails with `code`."""
        actual, output, errors = self.run(*words)
        assert (actual, output) == (code, ""), errors
        assert errors.startswith("tensift: ")
        return errors

    def loadtest(self, line, *words, code=0):
        """The report of a load test without a warm-up, which must exit with `code`."""
        words = ["loadtest", "--warmup", "0", "--format", "json", *line.split(), *words]
        actual, output, errors = self.run(*words)
        assert actual == code, errors
        return json.loads(output)

    def on_a_terminal(self, *words):
        """What a command that succeeds draws on standard error, if that is a terminal."""
        ours, theirs = pty.openpty()
        shown = b""
        with (
            self.start(*words, stderr=theirs) as process,
            open(ours, "rb", buffering=0) as terminal,
        ):
            os.close(theirs)
            with pytest.raises(OSError, match="Input/output"):  # noqa: PT012
                while True:  # A terminal ends with an error.
                    shown += terminal.read(4096)
        assert process.returncode == 0
        return shown.decode()


@pytest.fixture
def cli(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Cli(server.address, tmp_path)
