"""Uploads that come in parts: the protocol, and the clients on a long link."""

import asyncio
import subprocess

import grpc
import numpy as np
import pytest

import tensift
from tensift._wire import message_class
from tests.arrays import assert_same, noise
from tests.e2e.test_monitoring import samples
from tests.e2e.wire import MIB, Caller, chunk, eventually, program, refusal
from tests.long_link import long_link
from tests.server_process import PROGRAMS

UPLOAD = [("tensift-upload", "0123456789abcdef")]
ADMIN = "--admin-listen", "127.0.0.1:0"


def put(size):
    inputs = {"x": {"dtype": "DTYPE_UINT8", "shape": [size]}}
    return program(inputs=inputs, steps=[{"store": {"name": "t", "value": "x"}}])


def part(offset, data):
    request = message_class("UploadPartRequest")(chunk={"name": "x", "data": data}, offset=offset)
    return request.SerializeToString()


def admitted(caller, size):
    upload = caller.open("ExecuteBidi", put(size), headers=UPLOAD)
    eventually(lambda: caller.memory_used() >= size)
    eventually(lambda: not reason_of(caller.open("UploadPart", part(0, b""), None, headers=UPLOAD)))
    return upload


def reason_of(call):
    try:
        list(call)
    except grpc.RpcError as error:
        return refusal(error)[1]
    return None


def parts_taken(server, status="OK"):
    wanted = 'operation="UploadPart"', f'status="{status}"'
    return sum(count for name, count in samples(server).items() if all(w in name for w in wanted))


def test_an_upload_is_whole_or_refused(start_server):
    server = start_server()
    with Caller(server.address) as caller, tensift.Client(server.address) as client:
        upload = admitted(caller, 2 * MIB + 1)
        caller.call("UploadPart", part(MIB, b"b" * MIB), headers=UPLOAD)
        upload.send(chunk("x", b"a" * MIB))
        upload.send(None)
        assert reason_of(upload) == "INVALID_TENSOR"
        assert "t" not in client

        upload = admitted(caller, 2 * MIB + 1)
        caller.call("UploadPart", part(MIB, b"b" * MIB + b"c"), headers=UPLOAD)
        upload.send(chunk("x", b"a" * MIB))
        upload.send(None)
        assert list(upload)
        assert client["t"].numpy().tobytes() == b"a" * MIB + b"b" * MIB + b"c"
        assert caller.refused("UploadPart", part(0, bytes(MIB)), headers=UPLOAD)[1] == "NOT_FOUND"
        assert client["t"][0].item() == ord("a")


def test_a_part_that_has_no_upload_is_read_and_then_refused(start_server):
    with Caller(start_server().address) as caller:
        stray = caller.open("UploadPart", headers=UPLOAD)
        eventually(lambda: caller.memory_used() > 0)
        assert not stray.done()
        stray.send(part(0, bytes(MIB)))
        assert reason_of(stray) == "NOT_FOUND"
        eventually(lambda: caller.memory_used() == 0)


def test_a_part_may_overtake_its_upload(start_server):
    with Caller(start_server().address) as caller:
        early = caller.open("UploadPart", headers=UPLOAD)
        eventually(lambda: caller.memory_used() > 0)
        upload = admitted(caller, MIB)
        early.send(part(0, b"a" * MIB))
        early.send(None)
        assert list(early)
        upload.send(None)
        assert list(upload)


def test_only_the_uploads_own_token_may_join_it(start_server, tmp_path):
    (tmp_path / "tokens").write_text("first-token-0123456789\nsecond-token-0123456789\n")
    server = start_server("--token-file", tmp_path / "tokens")
    with Caller(server.address, "first-token-0123456789") as owner:
        admitted(owner, MIB)
        for token, reason in (None, "UNAUTHENTICATED"), ("second-token-0123456789", "NOT_FOUND"):
            with Caller(server.address, token) as other:
                assert other.refused("UploadPart", part(0, bytes(MIB)), headers=UPLOAD)[1] == reason


def test_parts_that_stall_hold_no_more_than_the_budget(start_server):
    server = start_server("--memory-limit", "64MiB")
    with Caller(server.address) as caller:
        upload = admitted(caller, 16 * MIB)
        stalled = [caller.open("UploadPart", headers=UPLOAD) for _ in range(40)]
        eventually(lambda: sum(call.done() for call in stalled) >= 30)
        assert {refusal(call)[1] for call in stalled if call.done()} == {"OVERLOADED"}
        assert 24 * MIB < caller.memory_used() <= 64 * MIB
        for call in upload, *stalled:
            call.cancel()
        eventually(lambda: caller.memory_used() == 0)


@pytest.mark.parametrize("limit", ["2GiB", "96MiB"])
def test_python_sends_any_layout_in_parts(start_server, limit):
    server = start_server("--memory-limit", limit, "--in-memory", *ADMIN)
    x = noise((3, 1_100_001))
    with long_link(server.address) as address, tensift.Client(address) as client:
        for layout in x, x.T, x[:, ::-1], x.astype(">f4"):
            assert_same(client.put("t", layout).numpy(), layout.astype("f4"))
        assert_same(client.masked_select(x, x > 0), x[x > 0])
        bits = noise(40_000_003, "int8") > 0
        assert client.count_nonzero(bits) == bits.sum()
    assert parts_taken(server) > 0


def test_asyncio_sends_parts(start_server):
    server, x = start_server("--memory-limit", "2GiB", *ADMIN), noise(3_000_000)

    async def main(address):
        async with tensift.AsyncClient(address) as client:
            return await asyncio.gather(*(client.reshape(x + n, -1) for n in range(3)))

    with long_link(server.address) as address:
        for n, result in enumerate(asyncio.run(main(address))):
            assert_same(result, x + n)
    assert parts_taken(server) > 0


@pytest.mark.parametrize("limit", ["2GiB", "64MiB"])
def test_the_command_line_sends_parts(start_server, tmp_path, limit):
    server, x = start_server("--memory-limit", limit, *ADMIN), noise(6_000_001)
    np.save(tmp_path / "x.npy", x)
    with long_link(server.address) as address:
        command = [PROGRAMS / "tensift", "put", "t", tmp_path / "x.npy", "--server", address]
        subprocess.run(command, check=True, timeout=120)
    with tensift.Client(server.address) as client:
        assert_same(client["t"].numpy(), x)
    assert parts_taken(server) > 0
    assert (parts_taken(server, "OVERLOADED") > 0) == (limit == "64MiB")
