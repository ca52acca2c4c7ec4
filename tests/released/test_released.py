"""What worked with the last release works with today's programs.

The release's own tests run its client and the examples in its manual, and know the right results.
So they are taken from the history, and run against the programs that were built here.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server_process import PROGRAMS

ROOT = Path(__file__).parents[2]
RELEASE = "e77c4b0"  # 0.1.0
PYTHON_EXAMPLES = "tests/client/python/test_docs.py"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A checkout of the release, with today's tensiftd and tensift as its build."""
    tree = tmp_path_factory.mktemp("release")
    files = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT, timeout=60)
    subprocess.run(["tar", "-x"], input=files, cwd=tree, check=True, timeout=60)
    (tree / "build").mkdir()
    (tree / "build/bin").symlink_to(PROGRAMS)
    # Its tests expect the server and the client to report one version.
    for copy in ("version.txt", "client/python/tensift/version.txt"):
        shutil.copy(ROOT / "version.txt", tree / copy)
    return tree


def check(release, tests, client_from):
    """Runs tests of the release, with the Python client of the checkout `client_from`."""
    package = client_from / "client/python"

    def python(*words):
        done = subprocess.run(
            [sys.executable, *words],
            cwd=release,
            env=os.environ | {"PYTHONPATH": str(package)},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert python("-c", "import tensift; print(tensift.__file__)").startswith(str(package))
    assert " passed" in python("-m", "pytest", "--basetemp", release / "tmp", *tests)


def test_the_released_client_passes_its_tests_and_examples(release):
    names = ("arrays", "asyncio", "calls", "connection", "resident")
    tests = [f"tests/client/python/test_{name}.py" for name in names]
    # These expect that a put is not durable until it is saved, and that 2,000 steps are too many.
    outdated = [
        f"--deselect=tests/client/python/test_resident.py::test_{name}"
        for name in ("save", "a_long_expression_meets_the_servers_limit_and_not_pythons")
    ]
    check(release, [*tests, PYTHON_EXAMPLES, *outdated], client_from=release)


def test_the_released_python_examples_work_with_todays_client(release):
    check(release, [PYTHON_EXAMPLES], client_from=ROOT)


def test_the_released_console_and_grpcurl_examples_work(release):
    tests = [
        "tests/client/cli/test_command_line.py::test_the_manual_shows_real_sessions",
        "tests/client/examples/test_grpcurl.py::test_the_page_of_calls_with_a_token_and_tls",
        "tests/client/examples/test_grpcurl.py::test_the_protocol_page",
    ]
    check(release, tests, client_from=release)
