"""Each mistake gets its status, its reason and a message with the values, and harms nothing."""

import pytest
from grpc import StatusCode

from tests.e2e.wire import MIB, SELECT, Caller, chunk, echo, eventually, message, program

INVALID, EXHAUSTED = StatusCode.INVALID_ARGUMENT, StatusCode.RESOURCE_EXHAUSTED
X = {"dtype": "DTYPE_INT32", "shape": [2], "ints": [1, 2]}
M = {"dtype": "DTYPE_BOOL", "shape": [2], "bools": [True, False]}


def request(**fields):
    return message("ExecuteRequest", **fields).SerializeToString()


def select(x=X, m=M, **fields):
    return request(inputs={"x": x, "m": m}, steps=SELECT, **fields)


def full(size, **fields):
    step = {"full": {"shape": [size], "value": {"scalar": {"bool_value": True}}}}
    return request(steps=[step], **fields)


@pytest.fixture
def caller(server):
    with Caller(server.address) as caller:
        before = caller.memory_used()
        yield caller
        assert caller.call("Execute", select())
        eventually(lambda: caller.memory_used() <= before)


@pytest.mark.parametrize(
    ("bad", "code", "reason", "text"),
    [
        (select(m=X), INVALID, "WRONG_DTYPE", "mask has dtype int32"),
        (select(x=X | {"shape": [3], "ints": [1, 2, 3]}), INVALID, "SHAPE_MISMATCH", "is 2 and 3"),
        (select(x=X | {"ints": [], "data": "AAAA"}), INVALID, "INVALID_TENSOR", "8 bytes"),
        (select(x=X | {"shape": [2**40, 2**40]}), INVALID, "INVALID_TENSOR", "overflows"),
        (select(x=X | {"ints": []}), INVALID, "INVALID_TENSOR", 'input "x"'),
        (request(inputs={"x": X}, steps=SELECT), INVALID, "INVALID_PROGRAM", 'mask names "m"'),
        (request(steps=[{}]), INVALID, "INVALID_PROGRAM", "no operation"),
        (b"\x12\x03\x9a\x06\x00", INVALID, "INVALID_PROGRAM", "Step has no field 99"),
        (b"\xff\xff\xff", INVALID, "INVALID_PROGRAM", "not valid protobuf"),
        (b"\x22\x01\xff", INVALID, "INVALID_PROGRAM", "UTF-8"),
        (request(steps=SELECT * 2049), EXHAUSTED, "LIMIT_EXCEEDED", "2049 steps"),
        (full(2**50), EXHAUSTED, "MEMORY_LIMIT", "1 PiB"),
        (full(5 * MIB), EXHAUSTED, "REPLY_TOO_LARGE", "ExecuteStream"),
        (select(device="cuda:99"), StatusCode.FAILED_PRECONDITION, "DEVICE_UNAVAILABLE", "cuda:99"),
        (select(namespace="../x"), INVALID, "INVALID_NAME", "../x"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request(caller, bad, code, reason, text):
    refusal = caller.refused("Execute", bad)
    assert refusal[:2] == (code, reason)
    assert text in refusal[2]


@pytest.mark.parametrize(
    ("parts", "reason", "text"),
    [
        ([], "INVALID_PROGRAM", "no request"),
        ([chunk("x", b"ab")], "INVALID_PROGRAM", "first message"),
        ([echo(2), echo(2)], "INVALID_PROGRAM", "must hold a chunk"),
        ([echo(4), chunk("x", b"ab")], "INVALID_TENSOR", "ended after 2"),
        ([echo(2), chunk("x", b"ab"), chunk("x", b"c")], "INVALID_TENSOR", "total to 3"),
        ([echo(2), chunk("y", b"ab")], "INVALID_TENSOR", 'names "y"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_upload(caller, parts, reason, text):
    refusal = caller.refused("ExecuteBidi", *parts)
    assert refusal[:2] == (INVALID, reason)
    assert text in refusal[2]


def test_a_mistake_is_refused_before_the_upload(caller):
    inputs = {
        "x": {"dtype": "DTYPE_INT32", "shape": [MIB, 4]},
        "m": {"dtype": "DTYPE_BOOL", "shape": [MIB]},
    }
    call = caller.open("ExecuteBidi", program(inputs=inputs, steps=SELECT))
    assert "set start_axis to 0" in call.details()


def test_a_result_past_the_limit_is_refused_before_it_is_allocated(start_server):
    server = start_server("--memory-limit", "64MiB")
    inputs = {
        "x": {"dtype": "DTYPE_INT8", "shape": [MIB, 1]},
        "m": {"dtype": "DTYPE_BOOL", "shape": [1, MIB]},
    }
    parts = program(inputs=inputs, steps=SELECT), chunk("x", bytes(MIB)), chunk("m", b"\1" * MIB)
    with Caller(server.address) as caller:
        _, reason, text = caller.refused("ExecuteBidi", *parts)
    assert reason == "MEMORY_LIMIT"
    assert "needs 1 TiB on cpu, where --memory-limit is 64 MiB" in text
    assert server.peak_resident_bytes() < 128 * MIB


def test_grpc_refuses_an_oversized_message_and_an_unknown_method(caller):
    assert caller.refused("Execute", bytes(5 * MIB))[0] == EXHAUSTED
    assert caller.refused("Compute", b"")[0] == StatusCode.UNIMPLEMENTED
