import contextlib

import pytest

from tests.client.relay import Relay


@pytest.fixture
def relay(server):
    with contextlib.closing(Relay(server.address)) as started:
        yield started
