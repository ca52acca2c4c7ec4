"""Limits on time, on a namespace, on guesses at tokens, and on memory that is in no tensor."""

import contextlib
import itertools
import subprocess

import numpy as np
import pytest

import tensift
from tests.e2e.hogs import listed, put_for_scans, request, set_first, start_scan
from tests.e2e.wire import MIB, Caller, eventually, message, refusal
from tests.server_process import PROGRAMS, WITH_GPU, fails_to_start

TOKEN, UNUSED = "right-token-0123456789", "unused-token-0123456789"


def test_a_request_may_compute_for_five_minutes_by_default(client):
    assert client.info().max_compute_time == 300


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_request_that_computes_for_too_long_ends_and_changes_nothing(start_server, device):
    programs = WITH_GPU if device == "cuda" else PROGRAMS
    server = start_server(
        "--max-compute-time", "300ms", "--workers", 2, "--device", device, programs=programs
    )
    with tensift.Client(server.address) as client:
        t = put_for_scans(client, size=1 << 18 if device == "cpu" else 1 << 14)
        with pytest.raises(tensift.ComputeLimitError, match=r"300ms.*--max-compute-time"):
            t[0] = (t[:, None] * t).sum()
        assert t.describe().version == client.list()[0].version
        assert t[0].item() == 0


def test_waiting_is_not_computing(start_server):
    server = start_server("--max-compute-time", "1s")
    with tensift.Client(server.address) as client, Caller(server.address) as caller:
        t = put_for_scans(client)
        query = start_scan(caller, client)
        write = caller.open("Execute", set_first(1), None)
        assert refusal(query)[1] == "COMPUTE_LIMIT"
        assert list(write)
        assert t[0].item() == 1


def test_a_namespace_holds_no_more_than_its_limit(restart, tmp_path):
    server = restart("--namespace-limit", "4MiB")
    client, mib = server.client, np.zeros(MIB, "int8")
    t = client.put("t", np.zeros(3 * MIB, "int8"))
    t.append(mib)
    t += 1
    client.put("t", t * 2)
    for grow in (lambda: client.put("u", [1]), lambda: t.append(mib), (t + 1).copy):
        with pytest.raises(tensift.OutOfMemoryError, match="raise --namespace-limit"):
            grow()
    with tensift.Client(server.address, namespace="other") as other:
        other.put("t", mib)
        np.savez(tmp_path / "four.npz", a=mib, b=mib, c=mib, d=mib)
        with pytest.raises(
            tensift.OutOfMemoryError, match=r"nothing was imported.*--namespace-limit"
        ):
            other.import_file(tmp_path / "four.npz")
        command = [
            "--server",
            server.address,
            "--namespace",
            "other",
            "import",
            tmp_path / "four.npz",
        ]
        done = subprocess.run([PROGRAMS / "tensift", *command], capture_output=True, text=True)
        assert "nothing was imported" in done.stderr
        assert "--namespace-limit" in done.stderr
    server.stop()

    client = restart("--namespace-limit", "1MiB").client
    assert client.namespaces()[0] == tensift.NamespaceInfo("default", 1, 0, 4 * MIB, MIB)
    client["t"][0] = 5
    assert client["t"][:2].numpy().tolist() == [5, 2]


def test_the_limit_that_a_refused_start_names_is_enough(restart, tmp_path):
    server = restart()
    for name in "abc":
        server.client.put(name, np.zeros(8 * MIB + 1, "int8"))
    server.stop()
    complaint = fails_to_start("--data-dir", tmp_path / "data", "--memory-limit", "16MiB")
    limit = complaint.split("start with --memory-limit ")[1].split()[0]
    client = restart("--memory-limit", limit).client
    assert client["c"].sum().item() == 0


@pytest.mark.parametrize("flags", [["--in-memory"], []], ids=["in memory", "durable"])
def test_small_tensors_with_long_names_stay_within_the_limit(start_server, flags):
    server = start_server("--memory-limit", "128MiB", *flags)
    before = server.peak_resident_bytes()
    with tensift.Client(server.address, namespace="n" * 64) as client:
        with pytest.raises(tensift.OutOfMemoryError, match="--store-limit"):  # noqa: PT012
            for batch in range(1000):
                names = (f"{batch}/{i}".ljust(256, "x") for i in range(500))
                client.execute(put=dict.fromkeys(names, client.lazy(1) + batch))
        assert client.masked_select([1, 2], [True, False]).tolist() == [1]
    assert server.peak_resident_bytes() - before < 128 * MIB


def test_long_programs_that_wait_stay_within_the_limit(start_server):
    limit = 64 * MIB
    server = start_server("--memory-limit", limit, "--workers", 1)
    with tensift.Client(server.address) as client, Caller(server.address) as caller:
        put_for_scans(client)
        start_scan(caller, client)
        names = [str(i).ljust(200, "x") for i in range(2000)]
        steps = [{"name": names[0], "load": {"name": "t"}}]
        steps += (
            {"name": b, "reshape": {"x": a, "shape": [-1]}} for a, b in itertools.pairwise(names)
        )
        stub = caller.channel.unary_unary("/tensift.v1.TensorService/Execute")
        program = request([*steps, {"count_nonzero": {"x": names[-1]}}])
        calls = [stub.future(program) for _ in range(250)]
        listed(client, 1 + len(calls))
        eventually(lambda: any(each.waits_for == "memory" for each in client.requests()))
    assert server.peak_resident_bytes() < 1.25 * limit + 128 * MIB


def test_listings_that_nobody_reads_stay_within_the_limit(start_server):
    limit = 64 * MIB
    server = start_server("--memory-limit", limit, "--in-memory")
    with tensift.Client(server.address) as client, contextlib.ExitStack() as stack:
        names = (str(i).ljust(256, "x") for i in range(1000))
        client.execute(put=dict.fromkeys(names, np.zeros([1] * 32, "int8")))
        callers = [stack.enter_context(Caller(server.address)) for _ in range(4)]
        for caller in callers * 200:
            caller.open("ListTensors", b"", None)
        listed(client, 800)
        assert len(client.list()) == 1000
    assert server.peak_resident_bytes() < 1.25 * limit + 128 * MIB


@pytest.fixture
def guarded(start_server, tmp_path):
    (tmp_path / "tokens").write_text(f"{TOKEN}\n{UNUSED}\n")
    return start_server("--token-file", tmp_path / "tokens")


def test_a_host_that_guesses_learns_nothing_quickly_and_known_tokens_go_on(guarded):
    with contextlib.ExitStack() as stack:
        known, guesser, lucky = (
            stack.enter_context(Caller(guarded.address, token))
            for token in (TOKEN, "wrong", UNUSED)
        )
        assert known.call("GetServerInfo", b"")
        for _ in range(10):
            assert guesser.refused("GetServerInfo", b"")[1] == "UNAUTHENTICATED"

        # Neither has an answer before its deadline, which is shorter than the delay.
        for caller in (guesser, lucky):
            assert caller.refused("GetServerInfo", b"", timeout=0.5)[0].name == "DEADLINE_EXCEEDED"
        guess = guesser.open("GetServerInfo", b"", None)
        assert known.call("GetServerInfo", b"")
        assert not guess.done()
        assert refusal(guess)[1] == "UNAUTHENTICATED"
        assert lucky.call("GetServerInfo", b"")


def test_strangers_have_a_hundred_lines_a_minute_in_the_log(guarded):
    with Caller(guarded.address) as stranger, Caller(guarded.address, TOKEN) as known:
        for _ in range(300):
            stranger.refused("GetServerInfo", b"")
        known.call("ListTensors", message("ListTensorsRequest").SerializeToString())
    eventually(lambda: "ListTensors" in guarded.log())
    assert guarded.log().count("UNAUTHENTICATED") == 100
    assert guarded.log().count("left out") == 1
