"""What crosses the wire, and what becomes of each way in which a call can fail."""

import pickle
import re
from pathlib import Path

import grpc
import numpy as np
import pytest
import tblib.pickling_support

import tensift
from tensift import _wire
from tests.arrays import ar, assert_same, noise

ROOT = Path(__file__).parents[3]


def test_the_call_suits_the_size(watched, relay):
    assert_same(watched.getitem(ar(9), ...), ar(9))
    assert relay.take_methods() == ["Execute"]
    assert_same(watched.getitem(ar(10**6), 5), 5)
    assert relay.take_methods() == ["ExecuteBidi"]
    assert_same(watched.full(10**6, 7), np.full(10**6, 7))
    assert relay.take_methods() == ["ExecuteStream"]
    column = np.ones((1000, 1), bool)
    assert_same(watched.where(column, ar(1000), 0), np.where(column, ar(1000), 0))
    assert relay.take_methods() == ["Execute", "ExecuteStream"]


def test_the_call_suits_the_replies_to_requests_of_the_same_form(watched, relay):
    t = watched.put("t", ar(1000, 1000))
    relay.take_methods()
    for index, methods in [
        (0, ["ExecuteStream"]),
        (1, ["Execute"]),
        (..., ["Execute", "ExecuteStream"]),
        (2, ["ExecuteStream"]),
    ]:
        assert_same(t[index].numpy(), ar(1000, 1000)[index])
        assert relay.take_methods() == methods


def test_a_reply_too_large_for_one_message_stores_once(watched):
    large = watched.lazy(1).broadcast_to(10**6)
    t = watched.put("count", 0)
    reply = watched.execute(large, put={"count": t + 1})
    assert_same(reply.outputs[0], np.ones(10**6, int))
    assert t.item() == 1


def test_masks_are_packed_and_like_sends_its_shape_only(watched, relay):
    mask = noise(80_000) > 0
    assert_same(watched.reshape_like(mask, np.zeros((400, 200))), mask.reshape(400, 200))
    [call] = relay.calls
    assert max(call.sent, call.received) < 10_200


def test_the_token_goes_with_every_call(relay):
    with tensift.Client(relay.address, token="s3cret\r\n") as client:
        client.info()
        client.getitem(ar(10**6), 0)
        assert "s3cret" not in repr(client)
    assert [call.metadata["authorization"] for call in relay.calls] == ["Bearer s3cret"] * 2
    with pytest.raises(tensift.InvalidValueError) as raised:
        tensift.Client(relay.address, token="s3cret\nmore")
    assert "s3cret" not in str(raised.value)


def test_a_server_that_asks_for_a_token(start_server, tmp_path):
    token = "0123456789abcdef" * 2
    (tmp_path / "tokens").write_text(f"{token}\n")
    address = start_server("--token-file", tmp_path / "tokens").address
    with tensift.Client(address, token) as client:
        assert_same(client.getitem([4, 5], 1), 5)
    with tensift.Client(address) as client, pytest.raises(PermissionError, match="token"):
        client.getitem(ar(10**6), 1)


def test_device(server, client):
    assert client.execute([1], device="cpu").stats.device == "cpu"
    with tensift.Client(server.address, device="cuda:99") as absent:
        assert_same(absent.getitem([1], 0, device="cpu"), 1)
        for call in (lambda: absent.getitem([1], 0), lambda: client.put("x", 1, device="cuda:99")):
            with pytest.raises(tensift.DeviceError, match="cuda:99"):
                call()


def test_info(client):
    info = client.info(timeout=1e30)
    assert info.version == tensift.__version__ == (ROOT / "version.txt").read_text().strip()
    assert info.devices[0].name == "cpu"
    assert info.limits.max_message_bytes == 4 << 20


def test_unix_socket_and_no_server(start_server, tmp_path_factory):
    address = f"unix:{tmp_path_factory.mktemp('s')}/s"
    with tensift.Client(address) as client, pytest.raises(ConnectionError, match="start one"):
        client.getitem(ar(10**6), 0)
    start_server("--listen", address)
    with tensift.Client(address) as client:
        assert_same(client.getitem([4, 5], 1), 5)
    with pytest.raises(tensift.Error, match="closed"):
        client.info()


@pytest.mark.parametrize("size", [1, 10**6])
def test_timeout_ends_the_call(relay, size):
    relay.hang()
    for for_the_client, for_the_call in [(0.05, None), (None, 0.05), (1000, 0.05)]:
        with tensift.Client(relay.address, timeout=for_the_client) as client:
            with pytest.raises(TimeoutError) as raised:
                client.getitem(ar(size), 0, timeout=for_the_call)
            assert raised.value.reason == "DEADLINE_EXCEEDED"


def test_a_write_with_no_time_left_is_not_sent(relay):
    with tensift.Client(relay.address) as client, pytest.raises(TimeoutError) as raised:
        client.put("t", 1, timeout=0)
    assert not raised.value.outcome_unknown
    assert relay.calls == []


def test_an_upload_refused_early_keeps_its_reason(start_server):
    with tensift.Client(start_server("--memory-limit", "16MiB").address) as client:
        with pytest.raises(MemoryError, match="limit"):
            client.put("x", np.zeros(64 << 20, "int8"))
        assert list(client) == []


def refusal(relay, client, code, reason):
    def refuse(context):
        context.set_trailing_metadata([("tensift-reason", reason)] if reason else [])
        context.abort(code, "the cause")

    relay.answer = refuse
    with pytest.raises(tensift.Error, match=r"the cause$") as raised:
        client.info()
    return raised.value


def test_each_of_the_servers_reasons_has_a_class_that_survives_pickling(relay, watched):
    reasons = set(re.findall(r'Reason::k\w+, "(\w+)"', (ROOT / "core/base/error.cc").read_text()))
    assert len(reasons) > 20
    for reason in reasons:
        error = refusal(relay, watched, grpc.StatusCode.UNKNOWN, reason)
        assert (type(error) is tensift.Error) == (reason in ("CANCELLED", "INTERNAL", "BAD_FILE"))
        for install in (id, tblib.pickling_support.install):  # As Python pickles, and as Dask does.
            install(error)
            copy = pickle.loads(pickle.dumps(error))
            assert (type(copy), copy.reason, str(copy)) == (type(error), reason, "the cause")


def test_unknown_and_missing_reasons(relay, watched):
    error = refusal(relay, watched, grpc.StatusCode.INVALID_ARGUMENT, "FROM_THE_FUTURE")
    assert (type(error), error.reason) == (tensift.Error, "FROM_THE_FUTURE")
    error = refusal(relay, watched, grpc.StatusCode.UNIMPLEMENTED, None)
    assert (type(error), error.reason) == (tensift.Error, "UNIMPLEMENTED")


@pytest.mark.parametrize(("size", "words"), [(2, "1 bytes short"), (4, "more bytes")])
def test_a_reply_of_the_wrong_length_is_no_result(relay, watched, size, words):
    response = _wire.message_class("ExecuteStreamResponse")
    tensor = _wire.message_class("Tensor")(dtype="DTYPE_INT8", shape=[3])
    header = response(header={"outputs": {"load_0": tensor}})
    chunk = response(chunk={"name": "load_0", "data": bytes(size)})
    relay.answer = lambda _: (part.SerializeToString() for part in (header, chunk))
    with pytest.raises(tensift.Error, match=words):
        watched.resident("t").numpy()


@pytest.mark.parametrize("size", [1, 127, 128, 16383, 16384, 2**21])
def test_chunks_are_framed_as_protobuf_frames_them(size):
    data = np.arange(size).astype(np.uint8)
    chunk = {"name": "é", "data": data.tobytes()}
    message = _wire.message_class("ExecuteBidiRequest")(chunk=chunk).SerializeToString()
    assert _wire.encode_chunk("é", data) == message
    for unknown_field in (b"", b"\x78\x01"):
        name, decoded = _wire.decode_chunk(message + unknown_field)
        assert name == "é"
        assert_same(decoded, data)


def test_an_unknown_option_is_named(client):
    with pytest.raises(TypeError, match="no option 'devise'") as refusal:
        client.masked_select([1], [True], devise="cpu")
    assert isinstance(refusal.value, tensift.Error)
