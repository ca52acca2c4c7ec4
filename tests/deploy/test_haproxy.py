"""Calls of every size and outcome, through HAProxy."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

import tensift
from tests.deploy.hosts import output
from tests.e2e.wire import MIB, Caller, chunk, echo, eventually, message


@pytest.fixture
def balanced(stack):
    return stack.start_balanced()


def skip_where_haproxy_resets(size):
    if size > MIB and output("haproxy", "-v").startswith("HAProxy version 2."):
        pytest.skip("HAProxy 2 resets a call that ends mid-upload, and gRPC drops its message")


def test_the_calls_of_one_connection_reach_every_replica(balanced):
    client = balanced.client()
    for _ in range(30):
        assert client.count_nonzero([1, 0, 2]) == 2
    eventually(lambda: all(replica.answered() for replica in balanced.replicas))


def test_a_large_select_streams_both_ways(balanced):
    x = np.random.default_rng(0).random(16 * MIB, np.float32)
    mask = x < 0.5
    assert np.array_equal(balanced.client().masked_select(x, mask), x[mask])


@pytest.mark.parametrize("chunks_a_second", [0, 1000], ids=["streams", "parts"])
def test_the_uploads_and_downloads_of_one_connection_do_not_wait_for_each_other(
    balanced, chunks_a_second
):
    client, x = balanced.client(), np.zeros(48 * MIB, np.uint8)
    client._transport.pace.chunks_a_second = chunks_a_second
    with ThreadPoolExecutor(12) as threads:
        downloads = [threads.submit(client.full, x.shape, True) for _ in range(6)]
        uploads = [threads.submit(client.count_nonzero, x) for _ in range(6)]
        wait(downloads + uploads, timeout=60)
        balanced.haproxy.kill()  # Or calls on a jammed connection would outlast their timeout.
    assert all(download.result().all() for download in downloads)
    assert [upload.result() for upload in uploads] == [0] * 6


def test_one_connection_sends_many_large_messages_at_once(balanced):
    request = message(
        "ExecuteRequest",
        inputs={"x": {"dtype": "DTYPE_UINT8", "shape": [3 * MIB]}},
        outputs=[{"name": "x", "shape_only": True}],
    )
    request.inputs["x"].data = bytes(3 * MIB)
    sent = request.SerializeToString()
    with Caller(balanced.address) as caller:
        execute = caller.channel.unary_unary("/tensift.v1.TensorService/Execute")
        headers = [("authorization", f"Bearer {balanced.token}")]
        calls = [execute.future(sent, timeout=60, metadata=headers) for _ in range(90)]
        assert all(call.result() for call in calls)


@pytest.mark.parametrize("size", [4, 4 * MIB], ids=["after the upload", "during it"])
def test_a_refusal_keeps_its_reason_and_its_message(balanced, size):
    with pytest.raises(tensift.Error) as refusal:
        balanced.client().masked_select(np.zeros(size, np.float32), np.ones(3, bool))
    assert refusal.value.reason == "SHAPE_MISMATCH"
    skip_where_haproxy_resets(size)
    assert "mask shape (3,)" in str(refusal.value)


def test_a_cancelled_call_ends_on_its_replica(stack):
    stack.start_balanced(TENSIFT_STALL_TIMEOUT="1h")

    def calls():
        return sum(replica.count("tensift_requests_in_flight") for replica in stack.replicas)

    with Caller(stack.address, stack.token) as caller:
        call = caller.open("ExecuteBidi", echo(8 * MIB), chunk("x", bytes(MIB)))
        eventually(lambda: calls() == 1)
        call.cancel()
        eventually(lambda: calls() == 0)


def test_small_calls_go_round_a_dead_replica_before_its_check_fails(balanced):
    client = balanced.client()
    balanced.replicas[0].kill()
    for _ in range(9):
        assert client.count_nonzero([1, 0, 2]) == 2


@pytest.mark.parametrize("size", [4, 4 * MIB], ids=["after the upload", "during it"])
def test_with_no_replica_a_call_fails_as_one_to_repeat(stack, size):
    skip_where_haproxy_resets(size)
    for replica in stack.start_balanced().replicas:
        replica.kill()
    eventually(lambda: stack.replicas_in("UP") == 0)
    with pytest.raises(tensift.UnreachableError, match="no replica is ready"):
        stack.client().count_nonzero(np.zeros(size, np.float32))
