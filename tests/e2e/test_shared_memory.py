"""A bare caller that shares memory. tests/server/runtime has the ranges and the scribbler."""

import contextlib
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensift
from tensift._arena import Arena
from tensift._wire import message_class
from tests.e2e.wire import MIB, Caller, eventually, message

TOKEN = "full-token-0123456789"
SIZE = 4 * MIB


@contextlib.contextmanager
def attached(server):
    """Yields the connection, the id, and the first bytes of the memory."""
    arena = Arena()
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(server.address.removeprefix("unix:") + ".shm")
        socket.send_fds(link, [b"\0"], [arena.file])
        yield link, link.recv(256).decode(), arena.take(3 * SIZE, in_transit=False).bytes


def request(id, text, offset=0, **fields):
    return message(
        "ExecuteRequest",
        inputs={"x": {"dtype": "DTYPE_UINT8", "shape": [SIZE], "shared_offset": offset}},
        shared_memory={"id": id, "room_offset": SIZE, "room_bytes": 2 * SIZE},
        text=text,
        **fields,
    ).SerializeToString()


def mappings(server):
    return Path(f"/proc/{server.process.pid}/maps").read_text().count("memfd:tensift")


def test_outputs_go_to_the_room_while_they_fit(start_server, unix_address):
    server = start_server("--listen", unix_address)
    with attached(server) as (_, id, memory), Caller(server.address) as caller:
        x = memory[:SIZE]
        x[:] = np.arange(SIZE) % 251
        (reply,) = caller.call("Execute", request(id, "x[:3], x > 9, x[::-1][:1000]"))
        outputs = message_class("ExecuteResponse").FromString(reply).outputs
        for name, expected in zip(sorted(outputs), (x[:3], x > 9, x[::-1][:1000]), strict=True):
            assert not outputs[name].data
            assert (
                memory[outputs[name].shared_offset :][: expected.size].tobytes()
                == expected.tobytes()
            )
        assert caller.refused("Execute", request(id, "x.astype(int32)"))[1] == "REPLY_TOO_LARGE"
        assert caller.memory_used() == 0


def test_bad_requests_name_their_cause(start_server, unix_address):
    server = start_server("--listen", unix_address)
    with attached(server) as (link, id, _), Caller(server.address) as caller:
        assert (
            "outside the shared memory" in caller.refused("Execute", request(id, "x", 1 << 36))[2]
        )
        x = {"dtype": "DTYPE_UINT8", "shape": [1], "shared_offset": 0}
        for tensor, words in (x, "no shared_memory"), (x | {"ints": [1]}, "both"):
            shared = {"shared_memory": {"id": id}} if words == "both" else {}
            bad = message("ExecuteRequest", inputs={"x": tensor}, text="x", **shared)
            assert words in caller.refused("Execute", bad.SerializeToString())[2]
        watch = message("WatchRequest", program={"text": "@t", "shared_memory": {"id": id}})
        assert "no shared memory" in caller.refused("Watch", watch.SerializeToString())[2]
        link.shutdown(socket.SHUT_WR)
        assert link.recv(1) == b""
        assert caller.refused("Execute", request(id, "x"))[1] == "VALUE_LOST"


def test_tokens_apply(start_server, unix_address, tmp_path):
    (tmp_path / "tokens").write_text(f"{TOKEN}\nreader-token-0123456789 read-only\n")
    server = start_server("--listen", unix_address, "--token-file", tmp_path / "tokens")
    with tensift.Client(server.address, TOKEN) as owner, attached(server) as (_, id, memory):
        owner.put("t", np.ones(SIZE, "uint8"))
        memory[:] = 0
        with Caller(server.address) as stranger:
            assert stranger.refused("Execute", request(id, "@t"))[1] == "UNAUTHENTICATED"
        with Caller(server.address, "reader-token-0123456789") as reader:
            write = request(id, "@t[:] = x; @t", writes=True)
            assert reader.refused("Execute", write)[1] == "PERMISSION_DENIED"
            assert not memory.any()
            reader.call("Execute", request(id, "@t"))
        assert memory.sum() == SIZE


def test_a_write_does_not_land_once_its_caller_has_taken_the_memory_back(
    start_server, unix_address
):
    server = start_server("--listen", unix_address)
    with (
        tensift.Client(server.address) as client,
        attached(server) as (link, id, _),
        Caller(server.address) as caller,
    ):
        t = client.put("t", np.ones(SIZE, "uint8"))
        endless = message("ExecuteRequest", text="sum(@t[:99_999, None] * @t)").SerializeToString()
        query = caller.open("Execute", endless, None)
        eventually(lambda: [one.waits_for for one in client.requests()] == [None])
        write = caller.open("Execute", request(id, "@t[:] = x", writes=True), None)
        eventually(lambda: "tensor" in [one.waits_for for one in client.requests()])
        assert max(one.memory_bytes for one in client.requests()) >= SIZE
        link.shutdown(socket.SHUT_WR)
        query.cancel()
        with pytest.raises(Exception, match="shared memory"):
            list(write)
        assert link.recv(1) == b""
        assert t.all()


DYING = """
import sys, numpy as np, tensift
client = tensift.Client(sys.argv[1])
x = client.shared_copy(np.ones(1 << 22, "float32"))
client.eval("sum(x[:99_999, None] * x), x", x=x)
"""


def test_a_caller_that_dies_in_a_call_leaves_nothing(start_server, unix_address):
    server = start_server("--listen", unix_address)
    with tensift.Client(server.address) as client:
        with subprocess.Popen([sys.executable, "-c", DYING, server.address]) as caller:
            eventually(lambda: client.requests() and mappings(server) == 1)
            caller.kill()
        eventually(lambda: not client.requests() and mappings(server) == 0)
        eventually(lambda: client.info().devices[0].memory_used_bytes == 0)


def test_a_server_that_stops_removes_both_sockets(start_server, unix_address):
    server = start_server("--listen", unix_address)
    folder = Path(unix_address.removeprefix("unix:")).parent
    assert sum(path.is_socket() for path in folder.iterdir()) == 2
    server.process.terminate()
    assert server.process.wait(60) == 0
    assert not any(path.is_socket() for path in folder.iterdir())


def test_a_file_in_the_second_sockets_place_is_left_alone(start_server, unix_address):
    second = Path(unix_address.removeprefix("unix:") + ".shm")
    second.write_text("mine")
    server = start_server("--listen", unix_address)
    assert "not sharing memory" in server.log()
    with tensift.Client(server.address) as client:
        assert client.count_nonzero(np.ones(SIZE, "uint8")) == SIZE
    assert second.read_text() == "mine"
