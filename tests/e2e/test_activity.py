"""Seeing what the server is doing, and stopping it."""

import contextlib
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensift
from tests.e2e.hogs import listed, put_for_scans, request, scan, set_first, start_scan
from tests.e2e.wire import MIB, Caller, chunk, echo, eventually, message, refusal
from tests.server_process import PROGRAMS

TOKENS = {
    "root": "",
    "auditor": "read-only",
    "lab": "namespaces=lab",
    "student": "read-only namespaces=lab",
    "shop": "namespaces=shop",
}


def token(name):
    return f"{name}-0123456789abcdef"


@pytest.fixture
def place(start_server, tmp_path):
    """A server with a client for each token, all in the namespace `lab` but for the shop's."""
    lines = (f"{token(name)} {rights} name={name}\n" for name, rights in TOKENS.items())
    (tmp_path / "tokens").write_text("".join(lines))
    server = start_server("--token-file", tmp_path / "tokens", "--memory-limit", "256MiB")
    with contextlib.ExitStack() as stack:
        for name in TOKENS:
            namespace = "shop" if name == "shop" else "lab"
            client = tensift.Client(server.address, token(name), namespace, timeout=60)
            setattr(server, name, stack.enter_context(client))
        server.caller = lambda name: stack.enter_context(Caller(server.address, token(name)))
        put_for_scans(server.lab)
        yield server


def cli(server, name, *words):
    command = [PROGRAMS / "tensift", "--server", server.address, "--token", token(name), *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_a_request_says_whose_it_is_and_what_it_does(place):
    start_scan(place.caller("student"), place.lab, headers=[("x-request-id", "nightly")])
    (seen,) = listed(place.root, waits_for=None)
    assert (seen.caller, seen.namespace, seen.tensors) == ("student", "lab", ("t",))
    assert (seen.operation, seen.request_id, seen.committed) == ("masked_select", "nightly", False)
    assert seen.peer.startswith("ipv4:127.0.0.1:")
    eventually(lambda: place.root.requests()[0].age > seen.age)


def test_each_wait_is_named_and_can_be_stopped(place):
    caller = place.caller("lab")
    place.lab.put("large", np.zeros(64 * MIB, "int8"))
    load = {"steps": [{"load": {"name": "t"}}], "namespace": "lab"}
    watch = message(
        "WatchRequest", program=load, seen_versions={"t": place.lab.describe("t").version}
    )
    calls = {None: start_scan(caller, place.lab)}
    for wait, method, *messages in [
        ("tensor", "Execute", set_first(1, namespace="lab"), None),
        ("change", "Watch", watch.SerializeToString(), None),
        (
            "download",
            "ExecuteStream",
            request([{"load": {"name": "large"}}], namespace="lab"),
            None,
        ),
        ("upload", "ExecuteBidi", echo(100 * MIB), chunk("x", b"1")),
        ("memory", "ExecuteBidi", echo(100 * MIB)),
    ]:
        calls[wait] = caller.open(method, *messages)
        # Any call waits for its upload until it has been read.
        listed(
            place.root, waits_for=wait, **({"operation": "echo"} if method == "ExecuteBidi" else {})
        )

    for wait, call in reversed(calls.items()):
        (seen,) = listed(place.root, waits_for=wait)
        assert place.root.cancel(seen.id).operation == seen.operation
        with pytest.raises(Exception, match="cancelled by root"):
            list(call)
        assert refusal(call)[1] == "STOPPED"
        listed(place.root, 0, id=seen.id)
    assert place.lab["t"][0].item() == 0
    assert "caller=lab" in place.log()


def test_a_client_does_not_repeat_a_stopped_request(place):
    t = place.student["t"]
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(t.reshape(-1, 1).masked_select(t.astype(bool)).cumsum().numpy)
        place.root.cancel(listed(place.root, operation="cumsum")[0])
        with pytest.raises(tensift.StoppedError) as stopped:
            answer.result()
    assert not stopped.value.outcome_unknown


def test_a_download_that_nobody_reads_is_dropped_when_it_is_cancelled_again(place):
    place.lab.put("large", np.zeros(64 * MIB, "int8"))
    fetch = request([{"load": {"name": "large"}}], namespace="lab")
    place.caller("lab").open("ExecuteStream", fetch, None)
    eventually(lambda: listed(place.root, waits_for="download")[0].age > 0.3)
    (seen,) = place.root.requests()
    for _ in range(2):
        place.root.cancel(seen.id)
    eventually(lambda: not place.root.requests(), seconds=20)


def test_a_write_that_has_landed_is_not_said_to_have_changed_nothing(place):
    steps = [
        {"name": "x", "full": {"shape": [8 * MIB], "value": {"scalar": {"int_value": 7}}}},
        {"store": {"name": "new", "value": "x"}},
    ]
    call = place.caller("lab").open(
        "ExecuteStream", request(steps, namespace="lab", outputs=[{"name": "x"}]), None
    )
    (seen,) = listed(place.root, waits_for="download")
    assert place.root.cancel(seen.id).committed
    with pytest.raises(Exception, match="had begun to land"):
        list(call)
    assert refusal(call)[1] == "OUTCOME_UNKNOWN"
    assert place.lab["new"][0].item() == 7


@pytest.mark.parametrize(
    ("sender", "is_in_lab", "outcomes"),
    [
        ("lab", True, {"root": "ends", "auditor": "sees", "lab": "ends", "student": "sees"}),
        ("student", True, {"root": "ends", "auditor": "sees", "lab": "ends", "student": "ends"}),
        ("student", False, {"root": "ends", "auditor": "sees", "student": "ends"}),
    ],
)
def test_a_token_sees_its_namespaces_and_ends_what_it_sent_or_could_have_written(
    place, sender, is_in_lab, outcomes
):
    caller = place.caller(sender)
    for name in TOKENS:
        client, outcome = getattr(place, name), outcomes.get(name)
        call = start_scan(caller, place.lab) if is_in_lab else caller.open("ExecuteBidi", echo(1))
        (seen,) = listed(place.root, operation="masked_select" if is_in_lab else "echo")
        assert [each.id for each in client.requests()] == [seen.id] * bool(outcome)
        if outcome == "ends":
            client.cancel(seen.id)
            assert refusal(call)[1] == "STOPPED"
        else:
            with pytest.raises(tensift.AccessError if outcome else tensift.NotFoundError):
                client.cancel(seen.id)
            assert not call.done()
            call.cancel()
        listed(place.root, 0)


def test_namespaces_show_where_the_memory_is(place):
    copy = (place.lab["t"] + 1).copy()
    place.shop.put("a", [1])
    place.shop.put("b", np.zeros(MIB, "int8"))
    lab = tensift.NamespaceInfo("lab", 1, 1, 8 * MIB, None)
    shop = tensift.NamespaceInfo("shop", 2, 0, MIB + 8 + 3072, None)
    assert place.auditor.namespaces() == [lab, shop]
    assert place.student.namespaces() == [lab]
    assert cli(place, "shop", "ls", "--all-namespaces").stdout.split() == [
        *("NAMESPACE", "TENSORS", "KEPT", "SIZE", "LIMIT"),
        *("shop", "2", "0", "1.003", "MiB", "-"),
    ]
    del copy, place.shop["a"], place.shop["b"]
    assert place.shop.namespaces() == []


def test_the_command_line_lists_and_cancels(place):
    call = start_scan(place.caller("student"), place.lab)
    heading, line = cli(place, "lab", "ps").stdout.splitlines()
    assert heading.split()[:5] == ["ID", "CALLER", "PEER", "NAMESPACE", "OPERATION"]
    number, caller, _, namespace, operation, *_, tensors = line.split()
    assert (caller, namespace, operation, tensors) == ("student", "lab", "masked_select", "t")
    assert cli(place, "auditor", "cancel", number).returncode == 11
    assert cli(place, "lab", "cancel", number).stdout.startswith(
        "cancelled masked_select from student"
    )
    assert refusal(call)[1] == "STOPPED"
    listed(place.root, 0)
    again = cli(place, "lab", "cancel", number)
    assert (again.returncode, "may have ended" in again.stderr) == (6, True)


def test_a_name_cannot_command_the_operators_terminal(place):
    for name in "é\u202e", "\u009b2J", "é\u2030":
        put_for_scans(place.lab, name)
    start_scan(place.caller("lab"), place.lab, "\u009b2J")
    assert cli(place, "root", "ps").stdout.endswith("\\xc2\\x9b\\x32J\n")
    names = [
        line.split()[0]
        for line in cli(place, "root", "ls", "--namespace", "lab").stdout.splitlines()
    ]
    assert names[3:] == ["\\xc3\\xa9\\xe2\\x80\\xae", "é\u2030"]


def test_long_listings_come_in_pages(start_server):
    server = start_server(
        "--in-memory",
        "--max-calls",
        2000,
        "--max-calls-per-connection",
        2000,
        "--memory-limit",
        "1GiB",
    )
    with tensift.Client(server.address) as client, Caller(server.address) as caller:
        put_for_scans(client)
        stub = caller.channel.unary_unary("/tensift.v1.TensorService/Execute")
        one = [
            {"name": "x", "full": {"value": {"scalar": {"int_value": 1}}}},
            {"store": {"name": "x", "value": "x"}},
        ]
        for number in range(1100):
            stub(request(one, namespace=f"n{number:04}"))
        assert [each.name for each in client.namespaces()][1:] == [f"n{i:04}" for i in range(1100)]
        calls = [stub.future(scan()) for _ in range(1100)]
        assert len({each.id for each in listed(client, len(calls))}) == len(calls)
