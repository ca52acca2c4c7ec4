import contextlib

import pytest

import tensift
from tests.client.relay import Relay


@pytest.fixture
def relay(server):
    with contextlib.closing(Relay(server.address)) as started:
        yield started


@pytest.fixture
def watched(relay, client):
    """A client in `client`'s namespace whose calls pass through `relay`."""
    with tensift.Client(relay.address, namespace=client.namespace, timeout=120) as connected:
        yield connected
