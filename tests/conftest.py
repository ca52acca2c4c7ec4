import contextlib

import pytest

from tests.server_process import Server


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
