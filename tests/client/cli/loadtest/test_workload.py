"""What a load test sends, and that --verify tells right replies from wrong ones."""

import re

import ml_dtypes
import numpy as np
import pytest

from tensift._wire import message_class
from tests.certificates import issue

NUMERIC = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *NUMERIC, "float16", "bfloat16", "float32", "float64", "complex64", "complex128"]


@pytest.fixture
def operations(cli):
    return re.search("choose from (.*); not", cli.refusal(2, "loadtest", "--op", "?"))[1].split(
        ", "
    )


def verify_all(cli, operations, line, *words):
    report = cli.loadtest(f"{line} --verify --requests 60 --op {','.join(operations)}", *words)
    assert (report["requests"], report["errors"], report["passed"]) == (60, 0, True)
    assert all(operation["requests"] > 0 for operation in report["operations"])
    return report


def test_offers_each_operation_that_has_a_command(cli, operations):
    listed = re.findall(r"^  (\S+)", cli("--help").split("Commands:")[1].split("\n\n")[0], re.M)
    assert ["eval", *operations] == listed[: listed.index("put")]


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_reference_agrees_with_the_server(cli, operations, dtype):
    if dtype.startswith("complex"):
        operations.remove("arithmetic")
    verify_all(cli, operations, f"--dtype {dtype} --shape 13,7,11")


@pytest.mark.parametrize(
    "line",
    [
        "--pattern runs --shape 30,100",
        "--pattern rows --shape 30,5,2",
        "--pattern rows --shape 30,5 --resident",
        "--resident --dtype bool",
        "--density 0",
        "--density 1 --shape 1",
    ],
)
def test_the_reference_agrees_for_every_kind_of_mask(cli, operations, line):
    verify_all(cli, operations, line)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_the_reference_agrees_on_every_half_float(cli, operations, dtype):
    np.save("x.npy", np.arange(2**16, dtype=np.uint16).view(dtype))
    verify_all(cli, operations, f"x.npy --dtype {np.dtype(dtype)}")


def test_takes_the_users_own_operands(cli, operations):
    x = np.arange(24.0).reshape(6, 4)
    np.savez("data.npz", x=np.asfortranarray(x), rows=np.uint8([0, 7, 0, 0, 1, 0]).view(bool))
    settings = verify_all(cli, operations, "data.npz:x data.npz:rows")["settings"]
    assert (settings["dtype"], settings["shape"]) == ("float64", [6, 4])
    assert settings["density"] == pytest.approx(1 / 3, 1e-5)
    report = verify_all(cli, operations, "data.npz:x", "data.npz:x > 17")
    assert report["settings"]["density"] == 0.25


def spoil_replies(relay, spoil, spared=1):
    """After the first few, every unary reply's tensor goes through `spoil`."""
    seen = []

    def edit(call, reply):
        if call.method != "Execute":
            return reply
        seen.append(call)
        response = message_class("ExecuteResponse").FromString(reply)
        if len(seen) > spared:
            spoil(*response.outputs.values())
        return response.SerializeToString()

    relay.edit = edit


def flip_a_bit(tensor):
    tensor.data = bytes([tensor.data[0] ^ 1]) + tensor.data[1:]


def test_verify_catches_one_wrong_bit_in_each_operation(cli, relay, operations):
    spoil_replies(relay, flip_a_bit, spared=0)
    line = f"[1.5,2.5,3.5] [True,False,True] --rpc unary --requests 60 --op {','.join(operations)}"
    assert cli.loadtest(line, "--server", relay.address)["errors"] == 0
    report = cli.loadtest(line, "--server", relay.address, "--verify", code=14)
    assert report["errors_by_reason"]["WRONG_RESULT"]["count"] == report["wrong_results"] == 60
    assert report["errors_by_reason"]["WRONG_RESULT"]["first_message"] == (
        "select gave 1.5000000000000002 as element 0, not 1.5"
    )


def test_verify_catches_a_wrong_shape_even_in_the_warm_up(cli, relay):
    shapes = [[2, 256]]
    spoil_replies(
        relay, lambda tensor: shapes and tensor.shape.__setitem__(slice(None), shapes.pop())
    )
    words = ["--server", relay.address, "--verify", "--warmup", "1s", "--requests", "1"]
    code, output, errors = cli.run("loadtest", *words, "--max-errors", "100%")
    assert code == 14
    assert errors == "tensift: 1 wrong result: select gave float32 (2, 256), not float32 (512,)\n"
    assert "In the warm-up" in output


def test_verify_reads_back_a_resident_tensor_that_was_written(cli, relay):
    def edit(call, reply):
        if call.method == "ExecuteStream":
            message = message_class("ExecuteStreamResponse").FromString(reply)
            if message.HasField("chunk"):
                flip_a_bit(message.chunk)
            return message.SerializeToString()
        return reply

    relay.edit = edit
    line = f"[5,6] [False,True] --op fill --resident --verify --requests 2 --server {relay.address}"
    code, _, errors = cli.run("loadtest", "--warmup", "0", *line.split())
    assert code == 14
    assert "fill gave 4 as element 0, not 5" in errors


@pytest.mark.parametrize(
    ("pattern", "changes"), [("random", range(3000, 4500)), ("runs", range(10, 51))]
)
def test_a_mask_has_its_density_and_pattern(cli, relay, pattern, changes):
    positions = []
    spoil_replies(relay, lambda tensor: positions.append(np.frombuffer(tensor.data, np.int64)))
    line = f"--op nonzero --shape 10000 --density 0.25 --pattern {pattern} --requests 1"
    for seed in (1, 1, 2):
        cli.loadtest(f"{line} --server {relay.address} --seed {seed}")
    first, again, other = positions[::2]
    assert len(first) == 2500
    assert 2 * np.count_nonzero(np.diff(first) > 1) in changes
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_mix_keeps_its_weights_on_every_server(cli, start_server):
    line = "--op select=3,count-nonzero --rate 1000 --requests 400 --connections 2 --device cpu"
    servers = [cli.env["TENSIFT_SERVER"], start_server().address]
    report = cli.loadtest(f"{line} --resident --server {servers[0]} --server {servers[1]}")
    assert [op["requests"] for op in report["operations"]] == pytest.approx([300, 100], abs=3)
    assert [(s["address"], s["requests"]) for s in report["servers"]] == [(a, 200) for a in servers]
    assert report["requests_by_device"] == {"cpu": 400}


@pytest.mark.parametrize(
    ("rpc", "method"),
    [
        ("auto", "Execute"),
        ("unary", "Execute"),
        ("stream", "ExecuteStream"),
        ("bidi", "ExecuteBidi"),
    ],
)
def test_sends_its_operands_by_the_chosen_call(cli, relay, rpc, method):
    report = cli.loadtest(f"--rpc {rpc} --requests 5 --verify --server {relay.address}")
    calls = [call for call in relay.calls if call.method != "GetServerInfo"]
    assert [call.method for call in calls] == [method] * 6  # The first is a trial.
    assert all(call.sent > 4096 for call in calls)
    for key, size in [("sent_bytes_per_second", 4096 + 128), ("received_bytes_per_second", 2048)]:
        assert report[key] == pytest.approx(size * report["requests_per_second"], 0.01)


def test_resident_operands_travel_once_and_leave_the_users_alone(cli, relay):
    cli("put", "x", "[1, 2, 3]")
    before = cli("ls")
    cli.loadtest("@x --op fill,select --resident --verify --requests 9 --rpc bidi")
    cli.loadtest(f"--resident --requests 9 --server {relay.address}")
    assert sum(call.sent > 4096 for call in relay.calls) == 1
    words = ["--resident", "--verify", "--op", "arithmetic", "--dtype", "complex64"]
    assert "takes no complex64" in cli.refusal(4, "loadtest", *words)
    assert cli("ls") == before


def test_uses_tls_and_a_token(cli, start_server, tmp_path):
    ca, _ = issue(tmp_path, "ca")
    cert, key = issue(tmp_path, "server", "ca")
    (tmp_path / "tokens").write_text("reader-0123456789 read-only")
    server = start_server("--tls-cert", cert, "--tls-key", key, "--token-file", tmp_path / "tokens")
    cli.env |= {"TENSIFT_SERVER": server.address, "TENSIFT_TLS_CA": str(ca)}
    assert "needs a token" in cli.refusal(11, "loadtest")
    cli.env["TENSIFT_TOKEN"] = "reader-0123456789"
    assert "read-only" in cli.refusal(11, "loadtest", "--resident")
    report = cli.loadtest("--requests 4 --connections 2")
    assert (report["errors"], report["settings"]["tls"]) == (0, True)
    assert "reader-" not in str(report)
