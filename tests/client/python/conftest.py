import pytest

import tensift


@pytest.fixture
def watched(relay, client):
    """A client in `client`'s namespace whose calls pass through `relay`."""
    with tensift.Client(relay.address, namespace=client.namespace, timeout=120) as connected:
        yield connected
