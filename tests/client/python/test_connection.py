"""TLS, headers, reconnecting and retrying."""

import asyncio
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import tensift
from tests.certificates import issue
from tests.e2e.wire import eventually

LARGE = np.arange(1 << 19)


def test_tls_and_mutual_tls(start_server, tmp_path):
    ca, _ = issue(tmp_path, "ca")
    cert, key = issue(tmp_path, "server", "ca")
    server = start_server("--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ca)
    tls = tensift.Tls(ca, *issue(tmp_path, "client", "ca"), server_name="localhost")
    with tensift.Client(server.address, tls=tls) as client:
        assert np.array_equal(client.getitem(LARGE, ...), LARGE)

    async def ask():
        async with tensift.AsyncClient(server.address, tls=tls) as client:
            return await client.list()

    assert not asyncio.run(ask())
    for wrong in (False, True, tensift.Tls(ca, tls.cert, tls.key, "elsewhere")):
        client = tensift.Client(server.address, tls=wrong)
        with client, pytest.raises(ConnectionError, match="TLS"):
            client.info()
    for files in ({"ca": tmp_path / "absent"}, {"cert": cert}, {"cert": cert, "key": tls.key}):
        with pytest.raises(tensift.InvalidValueError):
            tensift.Client(server.address, tls=tensift.Tls(**files))


def test_headers_reach_the_log(server, client):
    client.nonzero([1], headers={"X-Request-Id": "job-7"})
    eventually(lambda: "request_id=job-7" in server.log())
    with pytest.raises(tensift.InvalidValueError, match="x-request-id"):
        client.nonzero([1], headers={"x-request-id": "a\nb"})


def test_reconnects_and_sends_a_write_that_was_waiting(start_server, tmp_path):
    address = f"unix:{tmp_path}/socket"
    first = start_server("--listen", address)
    with tensift.Client(address, retries=20) as client:
        client.info()
        first.stop()
        with pytest.raises(ConnectionError):
            client.info(timeout=0.04)
        restart = threading.Timer(0.3, start_server, ["--listen", address])
        restart.start()
        assert client.put("t", [1]).numpy().tolist() == [1]
        restart.join()


@pytest.fixture
def patient(relay):
    with tensift.Client(relay.address, retries=2) as client:
        client.info()
        relay.calls.clear()
        yield client


@pytest.mark.parametrize("x", [[1], LARGE], ids=["one message", "chunks"])
def test_repeats_any_call_to_an_overloaded_server_after_its_hint(relay, patient, x):
    hint = [("tensift-reason", "OVERLOADED"), ("grpc-retry-pushback-ms", "300")]
    relay.fail(1, grpc.StatusCode.RESOURCE_EXHAUSTED, hint)
    start = time.monotonic()
    patient.put("repeated", x)
    assert time.monotonic() - start > 0.3
    first, second = relay.calls
    assert first.sent == second.sent
    patient.delete("repeated")


def test_repeats_its_first_call_if_that_breaks_on_the_way(relay):
    relay.fail(1, grpc.StatusCode.UNAVAILABLE)
    with tensift.Client(relay.address) as new:
        assert new.count_nonzero([1, 0]) == 1


def test_repeats_a_read_but_not_a_write_when_the_connection_breaks(relay, patient):
    relay.fail(3, grpc.StatusCode.UNAVAILABLE)
    with pytest.raises(ConnectionError) as read:
        patient.nonzero([1])
    assert (len(relay.take_methods()), read.value.outcome_unknown) == (3, False)

    for write in (lambda: patient.put("t", [1]), lambda: patient.delete("t")):
        relay.fail(1, grpc.StatusCode.UNAVAILABLE)
        with pytest.raises(ConnectionError, match="may or may not have landed") as broken:
            write()
        assert (len(relay.take_methods()), broken.value.outcome_unknown) == (1, True)


def test_a_write_that_times_out_says_that_its_outcome_is_unknown(relay, patient):
    relay.hang()
    with pytest.raises(TimeoutError) as late:
        patient.put("t", [1], timeout=0.2)
    assert (late.value.reason, late.value.outcome_unknown) == ("OUTCOME_UNKNOWN", True)


def test_does_not_repeat_on_the_code_alone(relay, patient):
    relay.fail(1, grpc.StatusCode.RESOURCE_EXHAUSTED)
    with pytest.raises(tensift.Error) as refused:
        patient.getitem([1], 0)
    assert refused.value.reason == "LIMIT_EXCEEDED"
    # A reset stream has the same code, and by then a write may have landed.
    relay.fail(1, grpc.StatusCode.RESOURCE_EXHAUSTED)
    with pytest.raises(tensift.Error) as refused:
        patient.put("t", [1])
    assert refused.value.reason == "OUTCOME_UNKNOWN"


def test_starts_a_broken_download_again_unless_it_was_filling_out(relay, patient):
    relay.cut_after = 2
    assert np.array_equal(patient.getitem(LARGE, np.s_[::-1]), LARGE[::-1])
    x = LARGE.copy()
    relay.cut_after = 2
    with pytest.raises(ConnectionError):
        patient.getitem(x, np.s_[::-1], out=x)


@pytest.mark.full
def test_calls_on_a_jammed_connection_end(start_server):
    server = start_server("--window-size", "64MiB")  # More than the socket holds.
    with tensift.Client(server.address, timeout=3) as client, ThreadPoolExecutor(32) as threads:
        client.info()
        server.process.send_signal(signal.SIGSTOP)
        try:
            calls = [threads.submit(client.nonzero, np.ones(2**20, "u1")) for _ in range(32)]
            for call in calls:
                assert isinstance(call.exception(timeout=150), tensift.DeadlineError)
        finally:
            server.process.send_signal(signal.SIGCONT)
