import subprocess

from tests.server_process import PROGRAMS


def inputs(*targets):
    command = ["ninja", "-C", PROGRAMS.parent, "-t", "inputs", *targets]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_runner_is_in_nothing_that_is_installed():
    assert "tests/ptx/" in inputs("ptx_tensiftd")
    assert "tests/ptx/" not in inputs("installables")
