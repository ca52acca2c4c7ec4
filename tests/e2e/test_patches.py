"""Writes to a tensor for which the server has no room twice, and writes that must be bounded."""

import itertools

import numpy as np
import pytest

import tensift
from tensift._wire import decode_chunk, message_class
from tests.e2e.wire import MIB, Caller, message
from tests.server_process import Server

SHAPE = (300 * MIB // 16, 4)


@pytest.fixture(scope="module")
def server():
    with Server("--device", "cpu", "--memory-limit", "512MiB") as small:
        yield small
        assert small.stop() == 0, small.log()


@pytest.fixture
def client(server):
    """It never retries, so a refusal cannot pass unseen."""
    with tensift.Client(server.address, timeout=120, retries=0) as connected:
        yield connected
        for name in connected:
            del connected[name]


@pytest.fixture
def x():
    """300 MiB from -5 to 5. The period is prime, so a piece in the wrong place shows."""
    return np.resize(np.linspace(-5, 5, 100_003, dtype=np.float32), SHAPE)


@pytest.mark.parametrize(
    "statement",
    [
        "t += 1",
        "t[:, 2] *= 2",
        "m = t > -4; t[m] += 1",
        "m = t[:, 0] > -4; t[m] += 1",
        "t[abs(t) > 3] = 0",
    ],
)
def test_a_write_needs_no_second_tensor(client, x, statement):
    exec(statement, {"t": client.put("t", x)})
    exec(statement, {"t": x})
    assert np.array_equal(client["t"].numpy(), x)


def test_a_slice_is_fetched_without_a_copy(client, x):
    assert np.array_equal(client.put("t", x)[1:].numpy(), x[1:])


def test_a_slow_download_beside_small_writes_gets_one_whole_version(server, client, x):
    t = client.put("t", x)
    version = t.describe().version
    request = message(
        "ExecuteRequest", steps=[{"load": {"name": "t"}}], outputs=[{"name": "result"}]
    )
    # Some are in what has been sent by then, and the others in what has not.
    rows = np.random.default_rng(0).integers(0, len(x), 40).tolist()
    with Caller(server.address) as caller:
        call = caller.open("ExecuteStream", request.SerializeToString(), None, timeout=120)
        header = message_class("ExecuteStreamResponse").FromString(next(call)).header
        chunks = []
        for row in rows:
            t[row, 1] = 77
            chunks += itertools.islice(call, 2)
        before_the_last_write = len(chunks)
        chunks += call
    assert before_the_last_write < len(chunks) / 2
    assert [resident.version for resident in header.residents] == [version]
    downloaded = np.concatenate([decode_chunk(chunk)[1] for chunk in chunks])
    assert np.array_equal(downloaded.view(x.dtype).reshape(SHAPE), x)
    x[rows, 1] = 77
    assert np.array_equal(t.numpy(), x)


@pytest.mark.parametrize("is_row", [False, True], ids=["number", "row"])
def test_a_repeated_index_writes_its_row_once(client, is_row):
    """Writing it for each repeat would move 2^46 bytes."""
    t = client.put("t", np.zeros((1, 2**24), np.uint8))
    t[client.lazy(0).broadcast_to(2**22)] = np.full(2**24, 2, np.uint8) if is_row else 2
    assert (t == 2).count_nonzero().item() == 2**24
