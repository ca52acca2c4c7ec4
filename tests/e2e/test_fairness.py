"""What one caller does, another does not wait for. The hogs here never finish by themselves."""

import contextlib
import dataclasses

import numpy as np
import pytest

import tensift
from tests.e2e.hogs import listed, put_for_scans, request, scan, set_first, start_scan
from tests.e2e.wire import MIB, Caller, chunk, echo, eventually, refusal

HOG, OTHER = "hog-token-0123456789", "other-token-0123456789"
PIECE = chunk("x", bytes(MIB))


@dataclasses.dataclass
class Scene:
    server: object
    hog: Caller
    other: tensift.Client
    connect_hog: object


@pytest.fixture(params=["tokens", "one namespace", "one namespace over a unix socket"])
def stage(request, start_server, tmp_path):
    """Starts a server with two workers, which would wait for a slow caller for an hour."""
    with contextlib.ExitStack() as stack:

        def start(*flags):
            flags += "--workers", 2, "--stall-timeout", "1h", "--queue-timeout", "1h"
            hog = other = None
            if request.param == "tokens":
                (tmp_path / "tokens").write_text(f"{HOG}\n{OTHER}\n")
                flags, hog, other = (*flags, "--token-file", tmp_path / "tokens"), HOG, OTHER
            elif "unix" in request.param:
                flags += "--listen", f"unix:{tmp_path}/s"
            server = start_server(*flags)
            client = tensift.Client(server.address, other, timeout=60, retries=0)

            def connect_hog():
                return stack.enter_context(Caller(server.address, hog))

            return Scene(server, connect_hog(), stack.enter_context(client), connect_hog)

        yield start


def ask_small_and_large(t):
    for _ in range(20):
        assert t[-1].item() == 2
        assert (t > 1).count_nonzero().item() == 1


def test_what_fits_passes_an_upload_that_waits_for_a_slow_one(stage):
    s = stage("--memory-limit", "512MiB")
    t = put_for_scans(s.other)
    first = s.hog.open("ExecuteBidi", echo(300 * MIB), PIECE)
    listed(s.other, waits_for="upload", operation="echo")
    s.hog.open("ExecuteBidi", echo(300 * MIB), PIECE)
    eventually(lambda: listed(s.other, waits_for="memory")[0].age > 2.5)

    ask_small_and_large(t)
    x = np.arange(2 * MIB)
    assert np.array_equal(s.other.masked_select(x, x % 2 == 0), x[::2])
    (waiting,) = listed(s.other, waits_for="memory")
    first.cancel()
    listed(s.other, id=waiting.id, waits_for="upload")


def test_reads_pass_a_write_that_waits_for_a_long_query(stage):
    s = stage()
    t = put_for_scans(s.other)
    query = start_scan(s.hog, s.other)
    write = s.hog.open("Execute", set_first(1), None)
    listed(s.other, waits_for="tensor")

    ask_small_and_large(t)
    assert not write.done()
    query.cancel()
    assert list(write)
    assert t[0].item() == 1


def test_calls_that_were_given_up_hold_no_place(stage):
    s = stage("--max-calls", 8)
    t = put_for_scans(s.other)
    start_scan(s.hog, s.other)
    for _ in range(5):
        polls = [set_first(1), scan()] * 3
        for poll in [s.hog.open("Execute", poll, None, timeout=0.05) for poll in polls]:
            assert poll.code().name == "DEADLINE_EXCEEDED"
        listed(s.other, 1)
        ask_small_and_large(t)
    assert t[0].item() == 0


def test_a_caller_that_has_every_place_gives_one_up(stage):
    s = stage("--max-calls", 8)
    t = put_for_scans(s.other)
    calls = [s.hog.open("ExecuteStream", scan(), None) for _ in range(8)]
    listed(s.other, 8, operation="masked_select")
    reason, text = s.hog.refused("ExecuteStream", scan())[1:]
    assert (reason, "--max-calls" in text) == ("OVERLOADED", True)

    assert t[-1].item() == 2
    eventually(lambda: any(call.done() for call in calls))
    (lost,) = (call for call in calls if call.done())
    assert refusal(lost)[1] == "OVERLOADED"
    assert "more than its share" in lost.details()


def test_a_query_does_not_wait_for_a_queue_of_counts(stage):
    s = stage()
    t = put_for_scans(s.other)
    s.other.put("v", np.arange(1 << 15, dtype="float32"))
    steps = [
        {"name": "row", "load": {"name": "v"}},
        {"name": "column", "reshape": {"x": "row", "shape": [-1, 1]}},
        {"name": "m", "compare": {"op": "OP_LESS", "a": {"name": "row"}, "b": {"name": "column"}}},
        {"count_nonzero": {"x": "m"}},
    ]
    counts = [s.hog.open("Execute", request(steps), None) for _ in range(64)]
    eventually(lambda: sum(each.waits_for == "worker" for each in s.other.requests()) > 32)
    assert (t > 1).count_nonzero().item() == 1
    assert sum(not count.done() for count in counts) > 16


@pytest.mark.parametrize("connections", [1, 8])
def test_long_work_gives_way(stage, connections):
    s = stage()
    t = put_for_scans(s.other)
    hogs = [s.connect_hog() for _ in range(connections)]
    calls = [hog.open("ExecuteStream", scan(), None) for hog in hogs for _ in range(2)]
    eventually(lambda: sum(each.memory_bytes > 0 for each in s.other.requests()) == len(calls))

    ask_small_and_large(t)
    u = s.other.put("u", np.zeros(4 * MIB))
    u += 1
    assert u.sum().item() == 4 * MIB
    assert not any(call.done() for call in calls)
    for call in calls:
        call.cancel()
    listed(s.other, 0)


def test_deletes_and_saves_that_wait_for_a_query_hold_up_no_others(stage):
    s = stage()
    put_for_scans(s.other)
    s.other.put("t", s.other["t"], transient=True)
    query = start_scan(s.hog, s.other)
    name = b"\x12\x01t"
    waiting = [s.hog.open("DeleteTensor", name, None)]
    listed(s.other, waits_for="tensor")
    waiting += [s.hog.open(method, name, None) for method in ["DeleteTensor", "SaveTensor"] * 4]
    listed(s.other, len(waiting), waits_for="tensor")

    s.other.put("u", [1], transient=True).save()
    s.other.delete("u")
    assert not any(call.done() for call in waiting)
    query.cancel()
    assert list(waiting[0])
    assert {refusal(call)[1] for call in waiting[1:]} == {"NOT_FOUND"}


def test_a_caller_that_sits_on_all_the_memory_loses_its_newest_request(stage):
    s = stage("--memory-limit", "128MiB")
    uploads = []
    for count in range(1, 4):
        uploads.append(s.hog.open("ExecuteBidi", echo(32 * MIB)))
        listed(s.other, count, waits_for="upload", operation="echo")

    assert s.other.full([24 * MIB], np.int8(1)).all()
    assert refusal(uploads[2])[1] == "OVERLOADED"
    assert not uploads[0].done()
    assert not uploads[1].done()


@pytest.mark.parametrize("connections", [1, 20])
def test_requests_that_wait_for_memory_leave_room_to_read_others(stage, connections):
    s = stage("--memory-limit", "64MiB")
    t = put_for_scans(s.other)
    s.hog.open("ExecuteBidi", echo(40 * MIB))
    listed(s.other, waits_for="upload", operation="echo")
    x = {"dtype": "DTYPE_UINT8", "shape": [3 * MIB], "data": "AAAA" * MIB}
    zero = {"scalar": {"int_value": 0}}
    large = request(
        [{"name": "y", "full": {"shape": [6 * MIB], "value": zero}}],
        inputs={"x": x},
        outputs=[{"name": "x"}, {"name": "y"}],
    )
    hogs = [s.connect_hog() for _ in range(connections)] * (20 // connections)
    calls = [hog.open("ExecuteStream", large, None) for hog in hogs]
    eventually(lambda: len(s.other.requests()) + sum(call.done() for call in calls) == 21)

    ask_small_and_large(t)
    assert s.connect_hog().call("ExecuteBidi", echo(0))
    # A connection's first large request may be turned away. Its next waits.
    for hog, call in zip(hogs, calls, strict=True):
        if call.done():
            assert (connections, refusal(call)[1]) == (20, "OVERLOADED"), refusal(call)
            hog.open("ExecuteStream", large, None)
    eventually(lambda: sum(each.waits_for == "memory" for each in s.other.requests()) > 15)
    ask_small_and_large(t)


def test_a_large_query_gets_its_memory_from_a_crowd_of_endless_ones(stage):
    s = stage("--memory-limit", "64MiB")
    put_for_scans(s.other)
    for _ in range(120):
        s.hog.open("ExecuteStream", scan(), None)
    eventually(lambda: any(each.waits_for == "memory" for each in s.other.requests()))
    x = np.arange(MIB)
    assert np.array_equal(s.other.masked_select(x, x % 2 == 0), x[::2])


@pytest.mark.parametrize("theirs", ["crowd", "default"])
def test_a_namespace_is_one_caller_however_many_connections_it_has(start_server, theirs):
    server = start_server("--max-calls", 8)
    with contextlib.ExitStack() as stack:
        crowd, lab = (
            stack.enter_context(tensift.Client(server.address, namespace=name, timeout=60))
            for name in (theirs, "lab")
        )
        put_for_scans(crowd)
        put_for_scans(lab)
        for _ in range(8):
            caller = stack.enter_context(Caller(server.address))
            caller.open("ExecuteStream", scan(namespace=theirs), None)
        listed(lab, 8, caller=f"namespace {theirs}")
        caller = stack.enter_context(Caller(server.address))
        for count in range(1, 5):
            caller.open("ExecuteStream", scan(namespace="lab"), None)
            listed(lab, count, caller="namespace lab")
        assert caller.refused("ExecuteStream", scan(namespace="lab"))[1] == "OVERLOADED"
        listed(lab, 4, caller=f"namespace {theirs}")
