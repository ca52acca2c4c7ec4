"""Tokens, and the refusal to serve strangers by accident."""

import signal

import numpy as np
import pytest

import tensift
from tests.e2e.wire import MIB, Caller, eventually, message, program, refusal
from tests.server_process import Server, fails_to_start

TOKENS = """\
full-token-0123456789
reader-token-0123456789 read-only
lab-token-0123456789 namespaces=lab
other-token-0123456789 namespaces=other,default
"""
X = {"x": {"dtype": "DTYPE_BOOL", "shape": [1], "bools": [True]}}
TRUE = {"scalar": {"bool_value": True}}

# The fields of a step of each kind, and what it does to resident tensors.
STEPS = {
    "masked_select": ({"x": "x", "mask": "x"}, "compute"),
    "masked_select_grad": ({"grad": "x", "mask": "x", "x_shape": [1]}, "compute"),
    "masked_assign": ({"x": "x", "mask": "x", "value": TRUE}, "compute"),
    "masked_fill": ({"x": "x", "mask": "x", "value": TRUE}, "compute"),
    "masked_scatter": ({"x": "x", "mask": "x", "source": "x"}, "compute"),
    "getitem": ({"x": "x"}, "compute"),
    "setitem": ({"x": "x", "value": TRUE}, "compute"),
    "reshape_like": ({"x": "x", "like": "x"}, "compute"),
    "reshape": ({"x": "x"}, "compute"),
    "where": ({"mask": "x", "a": TRUE, "b": TRUE}, "compute"),
    "nonzero": ({"x": "x"}, "compute"),
    "count_nonzero": ({"x": "x"}, "compute"),
    "cast": ({"x": "x", "dtype": "DTYPE_INT8"}, "compute"),
    "full": ({"value": TRUE}, "compute"),
    "compare": ({"op": "OP_EQUAL", "a": TRUE, "b": TRUE}, "compute"),
    "logical": ({"op": "OP_NOT", "a": TRUE}, "compute"),
    "isnan": ({"x": "x"}, "compute"),
    "isfinite": ({"x": "x"}, "compute"),
    "arithmetic": ({"op": "OP_ABS", "a": TRUE}, "compute"),
    "routine": ({"function": "sum", "arguments": [{"name": "x"}]}, "compute"),
    "measure": ({"op": "OP_SIZE", "x": "x"}, "compute"),
    "load": ({"name": "t"}, "read"),
    "recall": ({"id": "unknown-id"}, "read"),
    "store": ({"name": "t", "value": "x"}, "write"),
    "append": ({"name": "t", "rows": "x"}, "write"),
}
OTHER_RPCS = {
    "GetServerInfo": ({}, "compute"),
    "ListTensors": ({"namespace": "lab"}, "read"),
    "DescribeTensor": ({"namespace": "lab", "name": "t"}, "read"),
    "SaveTensor": ({"namespace": "lab", "name": "t"}, "write"),
    "DeleteTensor": ({"namespace": "lab", "name": "t"}, "write"),
    "ExportTensors": ({"namespace": "lab"}, "read"),
    "Watch": (
        {"program": {"namespace": "lab", "steps": [{"load": {"name": "t"}}]}, "once": True},
        "read",
    ),
    "RenewLeases": ({"namespace": "lab", "renew": ["a"], "release": ["b"]}, "read"),
    # test_activity.py has what each token sees through these, and may cancel.
    "ListRequests": ({}, "compute"),
    "CancelRequest": ({"id": "no-such-id"}, "compute"),
    "ListNamespaces": ({}, "compute"),
    # test_parts.py has whose uploads it may join.
    "UploadPart": ({"chunk": {"name": "no-such-id"}}, "compute"),
}
OTHER_PROGRAMS = [
    ({"text": "~x", "writes": True}, "compute"),
    ({"text": "len(@t)"}, "read"),
    ({"text": "p", "parameters": {"p": {"resident": "t"}}}, "read"),
    ({"text": "@t[0] = 1", "writes": True}, "write"),
    ({"text": "p.append(x)", "parameters": {"p": {"resident": "t"}}, "writes": True}, "write"),
    ({"outputs": [{"name": "x", "keep": "KEEP_IF_ROOM"}]}, "write"),
    ({"outputs": [{"name": "x"}], "release": ["absent"]}, "read"),
]
REFUSALS = {
    "reader-token-0123456789": {"write": "PERMISSION_DENIED"},
    "other-token-0123456789": {"read": "PERMISSION_DENIED", "write": "PERMISSION_DENIED"},
    "lab-token-0123456789": {},
    "full-token-0123456789": {},
}


def every_call():
    steps = [({"steps": [{step: fields}]}, need) for step, (fields, need) in STEPS.items()]
    for fields, need in steps + OTHER_PROGRAMS:
        request = {"inputs": X, "namespace": "lab", **fields}
        for method in ("Execute", "ExecuteStream"):
            yield method, message("ExecuteRequest", **request).SerializeToString(), need
        yield "ExecuteBidi", program(**request), need
    for method, (fields, need) in OTHER_RPCS.items():
        yield method, message(f"{method}Request", **fields).SerializeToString(), need


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "tokens").write_text(TOKENS)
    with Server("--token-file", folder / "tokens", "--data-dir", folder / "data") as server:
        yield server


def test_the_table_covers_the_protocol():
    step = message("Step").DESCRIPTOR
    assert set(STEPS) == {field.name for field in step.oneofs_by_name["operation"].fields}
    service = step.file.pool.FindServiceByName("tensift.v1.TensorService")
    assert {method for method, *_ in every_call()} == set(service.methods_by_name)


@pytest.mark.parametrize("token", [None, "full-token-012345678"])
def test_a_stranger_gets_nothing(guarded, token):
    owner = tensift.Client(guarded.address, "full-token-0123456789", "lab")
    with owner, Caller(guarded.address, token) as caller:
        before = owner.put("t", [1]).describe()
        # Together, since wrong tokens are soon made to wait.
        calls = [caller.open(method, request, None) for method, request, _ in every_call()]
        assert {refusal(call)[1] for call in calls} == {"UNAUTHENTICATED"}
        assert owner.describe("t") == before


@pytest.mark.parametrize("token", REFUSALS)
def test_each_token_gets_what_it_may_and_no_more(guarded, token):
    owner = tensift.Client(guarded.address, "full-token-0123456789", "lab")
    with owner, Caller(guarded.address, token) as caller:
        for method, request, need in every_call():
            owner.put("t", [1])
            before = owner.describe("t")
            if reason := REFUSALS[token].get(need):
                assert caller.refused(method, request)[1] == reason, (method, request)
                assert owner.describe("t") == before
            elif b"unknown-id" in request:  # The `recall` step, which gets past the token.
                assert caller.refused(method, request)[1] == "VALUE_LOST"
            elif b"no-such-id" in request:
                assert caller.refused(method, request)[1] == "NOT_FOUND"
            else:
                assert caller.call(method, request)
    assert "-toke" not in guarded.log()


def test_only_health_answers_without_a_token(guarded):
    with Caller(guarded.address) as caller:
        assert caller.call("Check", b"", service="grpc.health.v1.Health")
        for version in ("v1", "v1alpha"):
            service = f"grpc.reflection.{version}.ServerReflection"
            assert (
                caller.refused("ServerReflectionInfo", b"", service=service)[1] == "UNAUTHENTICATED"
            )


def test_strangers_hold_no_memory_and_no_threads(start_server, tmp_path):
    (tmp_path / "tokens").write_text(TOKENS)
    server = start_server("--token-file", tmp_path / "tokens", "--memory-limit", "256MiB")
    health = "grpc.health.v1.Health"
    with (
        Caller(server.address) as caller,
        tensift.Client(server.address, "full-token-0123456789") as client,
    ):
        threads = server.threads()
        body = bytes(3 * MIB)
        calls = [caller.open("Execute", body) for _ in range(60)]
        calls += [
            caller.open(name, service=health) for name in ("Check", "Watch") for _ in range(60)
        ]
        assert caller.call("Check", b"", service=health)
        assert client.masked_select([1], [True]).tolist() == [1]
        assert server.threads() < threads + 10
    assert server.peak_resident_bytes() < 96 * MIB


@pytest.mark.parametrize(
    "text",
    [
        b"secret-0123456789 read-only",
        b"secret-0123456789 read-only\r\n",
        b"\xef\xbb\xbfsecret-0123456789 read-only\n",
        b"\n\n# For the dashboard.\n  secret-0123456789 \t read-only  # caf\xe9\n\n",
    ],
)
def test_a_token_file_as_people_save_it(start_server, tmp_path, text):
    (tmp_path / "tokens").write_bytes(text)
    with tensift.Client(
        start_server("--token-file", tmp_path / "tokens").address, "secret-0123456789"
    ) as client:
        assert not client.list()
        with pytest.raises(tensift.Error, match="read-only"):
            client.put("t", [1])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (b"# Nobody yet.\n", "holds no token"),
        (b"\nBearer secret-0123456789\n", "line 2: the line must start with a token"),
        (b"secret-0123456789 readonly\n", "line 1: only read-only"),
        (b"secret-0123456789 namespaces=a, b\n", "line 1: namespaces="),
        (b"secret-0123456789\nread-only\n", "line 2: the line must start with a token"),
        (b'"secret-0123456789"\n', "line 1: a token holds only"),
        (
            b"secret-0123456789\n\nsecret-0123456789 read-only\n",
            "line 3: line 1 has the same token",
        ),
        ("secret-0123456789\r\n".encode("utf-16"), "line 1: save the file as UTF-8"),
    ],
)
def test_a_mistake_in_a_token_file_names_the_line(tmp_path, text, complaint):
    (tmp_path / "tokens").write_bytes(text)
    errors = fails_to_start("--token-file", tmp_path / "tokens")
    assert complaint in errors
    assert "secret" not in errors


def test_sighup_rotates_tokens(start_server, tmp_path):
    file = tmp_path / "tokens"
    file.write_text("old-0123456789abc")
    server = start_server("--token-file", file)
    with (
        Caller(server.address, "old-0123456789abc") as old,
        Caller(server.address, "new-0123456789abc") as new,
    ):
        file.write_text("new-0123456789abc oops")
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: "kept the old tokens" in server.log())
        assert old.call("GetServerInfo", b"")
        file.write_text("new-0123456789abc")
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: "reloaded" in server.log())
        assert new.call("GetServerInfo", b"")
        assert old.refused("GetServerInfo", b"")[1] == "UNAUTHENTICATED"
        file.write_text("# Nobody.")
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: server.log().count("reloaded") == 2)
        assert new.refused("GetServerInfo", b"")[1] == "UNAUTHENTICATED"


def test_tokens_replaced_behind_a_link_apply_with_no_signal(start_server, tmp_path):
    old, new, link = (tmp_path / name for name in ("old", "new", "tokens"))
    old.write_text("old-0123456789abc")
    link.symlink_to(old)
    server = start_server("--token-file", link)
    new.write_text("new-0123456789abc")
    (tmp_path / "next").symlink_to(new)
    (tmp_path / "next").replace(link)
    eventually(lambda: "reloaded" in server.log())
    with Caller(server.address, "new-0123456789abc") as caller:
        assert caller.call("GetServerInfo", b"")
    with Caller(server.address, "old-0123456789abc") as caller:
        assert caller.refused("GetServerInfo", b"")[1] == "UNAUTHENTICATED"


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]"])
def test_an_open_address_needs_a_decision(host):
    # The missing folder keeps even a broken check from listening.
    errors = fails_to_start("--listen", f"{host}:0", "--import-dir", "/no/such/folder")
    assert "--allow-anonymous" in errors


def test_allow_anonymous_is_that_decision():
    flags = "--listen", "0.0.0.0:0", "--allow-anonymous", "--import-dir", "/no/such/folder"
    assert "--import-dir" in fails_to_start(*flags)


def test_a_reply_holds_nothing_of_an_earlier_request(start_server):
    size = MIB + 3
    with tensift.Client(start_server().address) as client:
        for _ in range(2):
            secret = np.full(size, 0xFF, np.uint8)
            for sent in (secret, secret[: size // 8 + 1]):
                client.masked_select(sent, sent > 0)
            nothing = np.zeros(size, bool)
            assert not client.masked_select_grad(np.zeros(0, np.uint8), nothing, [size]).any()
            assert not client.full([size], 0, np.uint8).any()
            assert not (client.lazy(nothing) & True).numpy().any()
