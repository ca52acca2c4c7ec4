"""Flags, addresses and stopping."""

import contextlib
import os
import re
import socket

import pytest

import tensift
from tests.e2e.wire import MIB, Caller, chunk, echo, eventually
from tests.server_process import fails_to_start

SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        (["--memory-limit", "lots"], '--memory-limit is "lots"'),
        (["--memory-limit", "4"], "a size from 1 MiB"),
        (["--memory-limit", "1GiB", "--store-limit", "2GiB"], "more than --memory-limit"),
        (["--listen", "50051"], "HOST:PORT"),
        (["--listen", "unix:/no/such/folder/socket"], "No such file"),
        (["--device", "gpu"], "auto|cpu|cuda"),
        (["--stall-timeout", "30"], "30s"),
        (["--stall-timeout", "0"], "a time from 100ms"),
        (["--admin-listen", "unix:/tmp/socket"], "must be HOST:PORT, such as 127.0.0.1:50051\n"),
        (["--import-dir", "/no/such/folder"], "/no/such/folder"),
        (["--token-file", ""], "a path"),
        (["--port", "1"], "--port"),
    ],
)
def test_a_bad_flag_is_named(flags, text):
    assert text in fails_to_start(*flags)


@pytest.mark.parametrize(
    ("text", "size"),
    [("1.5GiB", 3 << 29), ("64Mi", 64 * MIB), ("2 gb", 2 * 10**9), ("4194304", 4 * MIB)],
)
def test_a_variable_stands_for_a_flag(start_server, text, size):
    server = start_server(env=os.environ | {"TENSIFT_MEMORY_LIMIT": text})
    with tensift.Client(server.address) as client:
        assert client.info().devices[0].memory_limit_bytes == size


def test_a_port_in_use_is_an_error(server):
    assert "in use" in fails_to_start("--listen", server.address)


def test_a_socket_has_one_server(start_server, tmp_path):
    address = f"unix:{tmp_path}/socket"
    first = start_server("--listen", address)
    assert "in use" in fails_to_start("--listen", address)
    first.kill()
    with tensift.Client(start_server("--listen", address).address) as client:
        assert client.masked_select([1, 2], [False, True]).tolist() == [2]


def test_a_stop_lets_a_running_call_finish(start_server):
    server = start_server()
    with Caller(server.address) as caller:
        watch = caller.open("Watch", b"", None, service="grpc.health.v1.Health")
        assert next(watch) == SERVING
        call = caller.open("ExecuteBidi", echo(2))
        eventually(lambda: caller.memory_used() > 0)
        server.process.terminate()
        assert list(watch) == [NOT_SERVING]
        call.send(chunk("x", b"ok"))
        call.send(None)
        assert list(call)[-1].endswith(b"ok")
    assert server.process.wait(timeout=60) == 0


def test_a_stop_cancels_what_outlasts_the_grace_period(start_server):
    server = start_server("--grace-period", "100ms", "--stall-timeout", "1h")
    with Caller(server.address) as caller:
        call = caller.open("ExecuteBidi", echo(2))
        eventually(lambda: caller.memory_used() > 0)
        assert server.stop() == 0
        assert call.exception() is not None


def test_old_connections_are_replaced_and_their_calls_finish(start_server):
    server = start_server("--max-connection-age", "200ms")
    with Caller(server.address) as caller:
        call = caller.open("ExecuteBidi", echo(2))

        def has_reconnected():
            caller.call("GetServerInfo", b"")
            return len(set(re.findall(r"peer=(\S+)", server.log()))) > 2

        eventually(has_reconnected)
        call.send(chunk("x", b"ok"))
        call.send(None)
        assert list(call)[-1].endswith(b"ok")


def test_a_stop_waits_for_no_caller_of_the_admin_port(start_server):
    server = start_server("--admin-listen", "127.0.0.1:0")
    eventually(lambda: "admin on" in server.log())
    port = int(re.search(r"admin on [\d.]+:(\d+)", server.log())[1])
    with socket.create_connection(("127.0.0.1", port)) as trickler:
        trickler.send(b"GET /")
        server.process.terminate()

        def has_stopped():
            with contextlib.suppress(OSError):
                trickler.send(b"a")
            return server.process.poll() == 0

        eventually(has_stopped)
