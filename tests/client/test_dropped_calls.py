"""A read that the server cancels is repeated. A write is not, nor a call that its caller ends."""

import asyncio
import contextlib
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import numpy as np
import pytest

import tensift
from tensift import _failures
from tests.e2e.wire import eventually
from tests.server_process import PROGRAMS

CANCELLED = grpc.StatusCode.CANCELLED
SIZES = pytest.mark.parametrize("size", [1, 1 << 19], ids=["one message", "chunks"])


@pytest.fixture(params=["blocking", "asyncio"])
def call(request, relay):
    """Calls a method of a new client of the relay, and returns the result."""

    def blocking(method, *arguments):
        with tensift.Client(relay.address, retries=2) as client:
            return getattr(client, method)(*arguments)

    async def awaiting(method, *arguments):
        async with tensift.AsyncClient(relay.address, retries=2) as client:
            return await getattr(client, method)(*arguments)

    return blocking if request.param == "blocking" else lambda *words: asyncio.run(awaiting(*words))


def cli(relay, *words):
    command = [PROGRAMS / "tensift", *words, "--server", relay.address, "--retries", "2"]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@SIZES
def test_python_repeats_a_read(relay, call, size):
    relay.fail(2, CANCELLED)
    assert call("count_nonzero", np.ones(size)) == size
    assert len(relay.take_methods()) == 3
    relay.fail(3, CANCELLED)
    with pytest.raises(tensift.UnreachableError, match="dropped the call"):
        call("count_nonzero", np.ones(size))


@SIZES
def test_python_never_repeats_a_write(relay, call, size):
    for write in (("put", "t", np.ones(size)), ("delete", "t")):
        relay.fail(1, CANCELLED)
        with pytest.raises(tensift.UnreachableError) as dropped:
            call(*write)
        assert (len(relay.take_methods()), dropped.value.outcome_unknown) == (1, True)


def test_cpp_repeats_a_read_and_never_a_write(relay):
    relay.fail(2, CANCELLED)
    assert cli(relay, "select", "[1,2]", "[False,True]").stdout == "[2]\n"
    assert len(relay.take_methods()) == 3
    for write in (("put", "t", "[1]"), ("rm", "t")):
        relay.fail(1, CANCELLED)
        assert "may or may not have landed" in cli(relay, *write).stderr
        assert len(relay.take_methods()) == 1


@pytest.mark.parametrize(("text", "calls"), [("Stream removed", 3), ("another fault", 1)])
def test_a_stream_that_ends_with_no_status_is_a_broken_connection(relay, call, text, calls):
    relay.answer = lambda context: context.abort(grpc.StatusCode.UNKNOWN, text)
    with pytest.raises(tensift.Error, match=text):
        call("info")
    assert len(relay.take_methods()) == calls
    assert text in cli(relay, "info").stderr
    assert len(relay.take_methods()) == calls


@SIZES
def test_closing_a_client_ends_its_read(relay, size):
    began, ended = relay.hang()
    with ThreadPoolExecutor(1) as thread, tensift.Client(relay.address) as client:
        read = thread.submit(client.count_nonzero, np.ones(size))
        assert began.wait(60)
        client.close()
        assert read.exception(60).reason == "CANCELLED"
    assert ended.wait(60)
    assert len(relay.calls) == 1


@SIZES
def test_closing_an_asyncio_client_ends_its_read(relay, size):
    began, ended = relay.hang()

    async def close_in_a_read():
        async with tensift.AsyncClient(relay.address) as client:
            read = asyncio.ensure_future(client.count_nonzero(np.ones(size)))
            assert await asyncio.to_thread(began.wait, 60)
        await asyncio.wait([read], timeout=60)
        assert read.cancelled() or read.exception().reason == "CANCELLED"

    asyncio.run(close_in_a_read())
    assert ended.wait(60)
    assert len(relay.calls) == 1


def test_python_waits_seconds_for_a_restart_and_looks_for_it_throughout(monkeypatch):
    pauses = []
    monkeypatch.setattr(_failures, "time", SimpleNamespace(monotonic=lambda: sum(pauses)))
    backoff, lost = _failures.Backoff(retries=5), tensift.UnreachableError("no server")
    while pause := backoff.pause_after(lost, unsent=True, server_was_reached=True):
        pauses.append(pause)
    assert max(pauses) <= 0.1
    assert 4.5 <= sum(pauses) <= 9.5


def test_closing_a_client_ends_a_pause(relay):
    trailers = [("tensift-reason", "OVERLOADED"), ("grpc-retry-pushback-ms", "120000")]
    relay.fail(1, grpc.StatusCode.RESOURCE_EXHAUSTED, trailers)
    with ThreadPoolExecutor(1) as thread, tensift.Client(relay.address) as client:
        read = thread.submit(client.info)
        eventually(lambda: relay.calls and not relay.answer)
        with contextlib.suppress(TimeoutError):
            read.exception(0.2)  # Lets the refusal arrive.
        client.close()
        assert isinstance(read.exception(60), tensift.Error)
    assert len(relay.calls) == 1
