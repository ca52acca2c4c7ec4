import pytest

import tensift


@pytest.fixture
def restart(start_server, tmp_path):
    """Starts a server on one data folder, and gives it a `client`."""

    def start(*flags, **options):
        server = start_server("--data-dir", tmp_path / "data", *flags, **options)
        server.client = tensift.Client(server.address, retries=0)
        return server

    return start
