import subprocess
import tempfile
from pathlib import Path

from tests.server_process import PROGRAMS


def run_demo(*flags, **options):
    command = [PROGRAMS / "tensift-demo", *flags]
    return subprocess.run(command, text=True, capture_output=True, timeout=300, **options)


def test_checks_its_results_and_leaves_nothing_behind():
    with tempfile.TemporaryDirectory() as folder:
        demo = run_demo(env={"TENSIFT_DATA_DIR": folder, "TMPDIR": folder})
        assert demo.returncode == 0, demo.stderr
        assert demo.stdout.count(" correct\n") == 7
        assert f"unix:{folder}/" in demo.stdout
        assert not list(Path(folder).iterdir())


def test_stops_if_its_server_does_not_start():
    demo = run_demo("--no-such-flag")
    assert (demo.returncode, demo.stdout) == (1, "")
    assert "ended before it listened" in demo.stderr
