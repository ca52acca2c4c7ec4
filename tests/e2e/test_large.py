"""Tensors past every 32-bit size."""

import numpy as np
import pytest

import tensift

pytestmark = pytest.mark.full


@pytest.fixture
def client(start_server):
    with tensift.Client(start_server("--memory-limit", "8GiB").address) as client:
        yield client


def test_three_gib_go_through_and_back(client):
    x = np.resize(np.arange(251, dtype=np.uint8), 3 << 30)
    mask = np.ones(x.size, bool)
    mask[5] = False
    result = client.masked_select(x, mask)
    del mask
    assert np.array_equal(result[:5], x[:5])
    assert np.array_equal(result[5:], x[6:])
