import re
import socket
import subprocess

import pytest

from tests.server_process import PROGRAMS


def run_demo(*flags, **options):
    command = [PROGRAMS / "tensift-demo", *flags]
    return subprocess.run(command, text=True, capture_output=True, timeout=300, **options)


def test_checks_its_results_and_stops_its_server(tmp_path):
    demo = run_demo(env={"TENSIFT_DATA_DIR": str(tmp_path)})
    assert demo.returncode == 0, demo.stderr
    assert demo.stdout.count(" correct\n") == 5
    assert not list(tmp_path.iterdir())
    port = int(re.search(r"127\.0\.0\.1:(\d+)", demo.stdout)[1])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_stops_if_its_server_does_not_start():
    demo = run_demo("--no-such-flag")
    assert (demo.returncode, demo.stdout) == (1, "")
    assert "ended before it listened" in demo.stderr
