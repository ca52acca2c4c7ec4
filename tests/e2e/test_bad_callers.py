"""Callers that leave, stall or crowd in. Each frees all that it held, and the others are served."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import tensift
from tests.e2e.wire import MIB, Caller, chunk, echo, eventually, message, refusal

PIECE = chunk("x", bytes(MIB))


@pytest.fixture
def caller(start_server):
    server = start_server("--memory-limit", "64MiB", "--stall-timeout", "1s")
    with Caller(server.address) as caller:
        caller.address = server.address
        yield caller
        eventually(lambda: caller.memory_used() == 0)
    assert server.stop() == 0


@pytest.fixture
def patient(start_server):
    """A server that would wait longer than any test, and a caller that only watches it."""
    server = start_server("--memory-limit", "64MiB", "--stall-timeout", "1h")
    with Caller(server.address) as watcher:
        yield server, watcher


@pytest.mark.parametrize("leave", ["cancel", "disconnect", "deadline"])
@pytest.mark.parametrize("stage", ["uploading", "downloading"])
def test_a_caller_that_goes_away_frees_its_memory(patient, stage, leave):
    server, watcher = patient
    with Caller(server.address) as caller:
        parts = [PIECE] if stage == "uploading" else [PIECE] * 32 + [None]
        timeout = 3 if leave == "deadline" else 60
        call = caller.open("ExecuteBidi", echo(32 * MIB), *parts, timeout=timeout)
        eventually(lambda: watcher.memory_used() >= 32 * MIB)
        if stage == "downloading" and leave != "deadline":
            next(call)
        if leave == "cancel":
            call.cancel()
        elif leave == "disconnect":
            caller.channel.close()
        eventually(lambda: watcher.memory_used() == 0)


def test_a_cancelled_computation_stops(patient):
    server, watcher = patient
    ones = {"value": {"scalar": {"bool_value": True}}}
    zeros = {"value": {"scalar": {"bool_value": False}}}
    # It would scan 2^48 positions for the few that are true.
    steps = [
        {"name": "x", "full": {"shape": [2**24, 1], **ones}},
        {"name": "row", "full": {"shape": [1, 2**24], **zeros}},
        {"name": "m", "setitem": {"x": "row", "index": [{"integer": 0}] * 2, **ones}},
        {"masked_select": {"x": "x", "mask": "m"}},
    ]
    with Caller(server.address) as caller:
        call = caller.open("Execute", message("ExecuteRequest", steps=steps).SerializeToString())
        eventually(lambda: watcher.memory_used() > 32 * MIB)
        call.cancel()
        eventually(lambda: watcher.memory_used() == 0)


def test_a_request_waits_its_turn_for_memory(patient):
    server, watcher = patient
    with Caller(server.address) as caller:
        holder = caller.open("ExecuteBidi", echo(40 * MIB))
        eventually(lambda: watcher.memory_used() > 0)
        leaver = caller.open("ExecuteBidi", echo(40 * MIB))
        waiter = caller.open("ExecuteBidi", echo(40 * MIB), *[PIECE] * 40, None)
        leaver.cancel()
        holder.cancel()
        assert len(list(waiter)) == 41
    eventually(lambda: watcher.memory_used() == 0)


def test_a_request_that_waits_too_long_is_refused(start_server):
    server = start_server("--memory-limit", "64MiB", "--queue-timeout", "200ms")
    with Caller(server.address) as caller:
        holder = caller.open("ExecuteBidi", echo(40 * MIB))
        eventually(lambda: caller.memory_used() > 0)
        assert caller.refused("ExecuteBidi", echo(40 * MIB))[1] == "OVERLOADED"
        holder.cancel()


@pytest.mark.parametrize("sent", [[], [echo(2 * MIB), PIECE]], ids=["nothing", "half"])
def test_a_stalled_upload_ends(caller, sent):
    assert refusal(caller.open("ExecuteBidi", *sent))[1] == "TRANSFER_STALLED"


def test_a_trickling_upload_ends(caller):
    call = caller.open("ExecuteBidi", echo(MIB))
    for _ in range(200):
        call.send(chunk("x", b"."))
        time.sleep(0.1)
        if call.done():
            break
    assert call.done()
    assert refusal(call)[1] == "TRANSFER_STALLED"


def test_a_caller_that_never_reads_is_cut_off(caller):
    with Caller(caller.address) as deaf:
        call = deaf.open("ExecuteBidi", echo(32 * MIB), *[PIECE] * 32, None)
        next(call)
        eventually(lambda: caller.memory_used() == 0)
        with pytest.raises(grpc.RpcError):
            list(call)


def test_silent_callers_do_not_hold_the_intake(patient):
    server, watcher = patient
    with Caller(server.address) as caller:
        silent = [caller.open("Execute") for _ in range(10)]
        eventually(lambda: watcher.memory_used() == 0 and any(call.done() for call in silent))


@pytest.mark.parametrize(
    ("callers", "size"), [(128, 900_000), (32, 4 * MIB)], ids=["unary", "bidi"]
)
def test_overload_stays_inside_the_memory_limit(start_server, callers, size):
    server = start_server("--memory-limit", "64MiB")
    x = np.arange(size, dtype=np.int32)
    mask = x % 2 == 0

    def call(client):
        return np.array_equal(client.masked_select(x, mask), x[::2])

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(callers) as threads:
        clients = [stack.enter_context(tensift.Client(server.address)) for _ in range(8)]
        assert all(threads.map(call, clients * (callers // 8)))
    assert server.peak_resident_bytes() < 1.25 * 64 * MIB + 128 * MIB
