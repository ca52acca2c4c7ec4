"""Callers that leave, stall or crowd in. Each frees all that it held, and the others are served."""

import contextlib
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE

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
        {"name": "column", "full": {"shape": [2**24, 1], **ones}},
        {"name": "x", "setitem": {"x": "column", "index": [{"integer": 0}], **zeros}},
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
        late = caller.open("ExecuteBidi", echo(40 * MIB))
        assert refusal(late)[1] == "OVERLOADED"
        assert int(dict(late.trailing_metadata())["grpc-retry-pushback-ms"]) > 0
        holder.cancel()


def test_calls_past_the_limit_are_refused_and_health_still_answers(start_server):
    server = start_server("--max-calls", "2")
    with Caller(server.address) as caller:
        calls = [caller.open("ExecuteBidi", echo(2)) for _ in range(3)]
        eventually(lambda: any(call.done() for call in calls))
        assert [refusal(call)[1] for call in calls if call.done()] == ["OVERLOADED"]
        assert caller.call("Check", b"", service="grpc.health.v1.Health")


def test_a_client_that_keeps_its_connection_full_is_never_refused(start_server):
    server = start_server("--max-calls-per-connection", "4")
    with tensift.Client(server.address, retries=0) as client, ThreadPoolExecutor(32) as threads:
        t = client.put("t", 0)
        list(threads.map(lambda _: client.put("t", t + 1), range(1000)))
        assert t.item() == 1000


def test_connections_past_the_limit_are_refused(start_server):
    server = start_server("--max-connections", "1")
    with Caller(server.address) as first, Caller(server.address) as second:
        assert first.call("GetServerInfo", b"")
        assert second.refused("GetServerInfo", b"")[0] == grpc.StatusCode.UNAVAILABLE


@pytest.mark.parametrize("stage", ["waiting", "uploading", "downloading"])
def test_a_killed_caller_frees_its_memory(patient, stage):
    server, watcher = patient
    script = """if True:
        import sys
        from tests.e2e.wire import MIB, Caller, chunk, echo
        caller, stage = Caller(sys.argv[1]), sys.argv[2]
        piece = chunk("x", bytes(MIB))
        parts = [piece] * 40 + [None] if stage == "downloading" else [piece]
        call = caller.open("ExecuteBidi", echo(40 * MIB), *parts)
        second = caller.open("ExecuteBidi", echo(40 * MIB)) if stage == "waiting" else None
        next(call) if stage == "downloading" else caller.memory_used()
        print(flush=True)
        sys.stdin.read()
    """
    command = [sys.executable, "-c", script, server.address, stage]
    with subprocess.Popen(
        command, stdin=PIPE, stdout=PIPE, cwd=Path(__file__).parents[2]
    ) as caller:
        assert caller.stdout.readline()
        eventually(lambda: watcher.memory_used() >= 40 * MIB)
        caller.kill()
    eventually(lambda: watcher.memory_used() == 0)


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
        silent = [caller.open("Execute") for _ in range(200)]
        request = message(
            "ExecuteRequest", steps=[{"full": {"value": {"scalar": {"int_value": 1}}}}]
        )
        eventually(lambda: any(call.done() for call in silent))
        assert watcher.call("Execute", request.SerializeToString())
        assert sum(call.done() for call in silent) < 100


def test_an_upload_reserves_room_for_a_whole_message(patient):
    server, watcher = patient
    with Caller(server.address) as caller:
        call = caller.open("ExecuteBidi", echo(8))
        eventually(lambda: watcher.memory_used() > 4 * MIB)
        call.cancel()


@pytest.mark.parametrize("limit", [64 * MIB, pytest.param(256 * MIB, marks=pytest.mark.full)])
@pytest.mark.parametrize("size", [1_000_000, 2 * MIB], ids=["one message", "chunks"])
def test_eight_times_the_memory_limit_in_flight(start_server, limit, size):
    server = start_server("--memory-limit", limit)
    x = np.arange(size, dtype=np.int32)
    mask = x % 2 == 0
    callers = 8 * limit // x.nbytes
    together = threading.Barrier(callers)

    def call(client):
        together.wait()
        return np.array_equal(client.masked_select(x, mask), x[::2])

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(callers) as threads:
        clients = [stack.enter_context(tensift.Client(server.address, retries=0)) for _ in range(8)]
        assert all(threads.map(call, (clients[i % 8] for i in range(callers))))
    assert server.peak_resident_bytes() < 1.25 * limit + 128 * MIB
