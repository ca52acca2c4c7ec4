import os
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


@pytest.fixture
def cli(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Cli(server.address, tmp_path)
