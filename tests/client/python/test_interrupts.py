"""Ctrl-C at each point of a call where grpcio has just taken a lock, or is about to free it."""

import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import tensift
from tests.arrays import assert_same


def interrupt(call, point):
    """Returns whether the call had so many points."""
    points = itertools.count()

    def trace(frame, event, _):
        at = frame.f_code, event
        condition = threading.Condition
        if at in ((condition.__enter__.__code__, "return"), (condition.__exit__.__code__, "call")):  # noqa: SIM102
            if frame.f_back.f_code.co_name != "__del__" and next(points) == point:
                raise KeyboardInterrupt
        return trace if frame.f_code is condition.__enter__.__code__ else None

    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(None)
    return False


@pytest.mark.parametrize("size", [9, 200_000], ids=["unary", "stream"])
def test_a_client_works_after_an_interrupt(server, size):
    x = np.arange(size)
    with (
        ThreadPoolExecutor(1) as other_thread,
        tensift.Client(server.address, timeout=60) as client,
    ):
        for point in itertools.count():
            if not interrupt(lambda: client.reshape(x, -1), point):
                break
            assert_same(other_thread.submit(client.reshape, x, -1).result(60), x)
    assert point >= 2


def test_an_upload_that_was_interrupted_as_it_began_reads_no_later_bytes(server):
    x, calls, go_on = np.zeros(3 << 20, "uint8"), [], threading.Event()
    with tensift.Client(server.address, timeout=60) as client:
        start, line = client._transport._start, client._transport._line

        def late(messages):
            go_on.wait(60)
            yield from messages

        def start_and_lose(kind, method, messages, terms):
            calls.append(start(kind, method, late(messages), terms))
            raise KeyboardInterrupt

        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr(client._transport, "_start", start_and_lose)
            client.put("interrupted", x)
        x[:] = 1
        go_on.set()
        assert calls[0].code() == grpc.StatusCode.INVALID_ARGUMENT
        assert "interrupted" not in client
        assert line is not client._transport._line


def test_an_interrupt_leaves_the_calls_of_other_threads_alone(relay):
    began, go_on = threading.Event(), threading.Event()

    def hold(_, reply):
        if not began.is_set():
            began.set()
            go_on.wait(60)
        return reply

    def interrupted(*_):
        raise KeyboardInterrupt

    relay.edit = hold
    with ThreadPoolExecutor(1) as other_thread, tensift.Client(relay.address) as client:
        write = other_thread.submit(client.put, "t", [1])
        assert began.wait(60)
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr(client._transport, "_start", interrupted)
            client.info()
        go_on.set()
        assert write.result(60).item() == 1
