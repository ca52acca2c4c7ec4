import contextlib
import tempfile
import uuid
from pathlib import Path

import pytest

import tensift
from tests.server_process import Server

TESTS = Path(__file__).parent

# These need tools of their own, so each runs only by name, as in `./dev test languages`.
collect_ignore = ["deploy", "languages"]


@pytest.fixture(scope="session", autouse=True)
def state_home(tmp_path_factory):
    """Keeps a server's default folder out of the user's home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.delenv("TENSIFT_DATA_DIR", raising=False)
        yield


@pytest.fixture(scope="session")
def server():
    """One server for every test that needs no flags. It must outlive them all."""
    with Server() as shared:
        yield shared
        assert shared.stop() == 0, shared.log()


@pytest.fixture
def start_server():
    """Starts a server with the given flags, and stops it after the test."""
    with contextlib.ExitStack() as servers:
        yield lambda *flags, **options: servers.enter_context(Server(*flags, **options))


@pytest.fixture
def unix_address():
    """A socket's path is short, which a test's own folder need not be."""
    with tempfile.TemporaryDirectory() as folder:
        yield f"unix:{folder}/socket"


@pytest.fixture
def client(server):
    """A Python client of the shared server, in a namespace of its own that it leaves empty."""
    with tensift.Client(server.address, namespace=uuid.uuid4().hex, timeout=120) as connected:
        yield connected
    with tensift.Client(server.address, namespace=connected.namespace) as cleaner:
        for name in cleaner:
            del cleaner[name]


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked full")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: takes minutes or many GiB, so runs only with --full")
    config.addinivalue_line("markers", "xdist_group(name): runs in turn with others of that name")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`./dev test` runs folders side by side. The tests of one share fixtures, so take turns."""
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.relative_to(TESTS).parts[0]))


def pytest_runtest_setup(item):
    if item.get_closest_marker("full") and not item.config.getoption("--full"):
        pytest.skip("needs --full")
