"""How each of the five clients gets in, and what it does when a call is cut short."""

import contextlib
import socket
import time

import grpc
import numpy as np
import pytest

import tensift
from tests.certificates import issue
from tests.languages.peer import ENHANCE_YOUR_CALM, REFUSED_STREAM, FailingPeer
from tests.languages.puppet import RefusalError

READ = {"call": "run", "text": "@t.sum()", "values": {}}
WRITE = {"call": "run", "text": "@t += 1", "values": {}, "writes": True}
UPLOAD = {"call": "put", "name": "t", "values": {"x": np.ones(1 << 20)}}
OVERLOADED = (
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    (("tensift-reason", "OVERLOADED"), ("grpc-retry-pushback-ms", "200")),
)


def put(puppet):
    puppet("put", name="t", values={"x": np.zeros(2, int)})


def total(puppet):
    return puppet(**READ)["results"][0]


def reason(answer, *arguments, **order):
    with pytest.raises(RefusalError) as refusal:
        answer(*arguments, **order)
    return refusal.value.reason


@pytest.fixture
def relayed(puppet, relay, client):
    puppet("connect", address=relay.address, namespace=client.namespace)
    put(puppet)
    relay.take_methods()
    return puppet


@pytest.fixture
def restartable(puppet, start_server, tmp_path):
    """A server, and a function that starts another with its address and its tensors."""
    first = start_server("--data-dir", tmp_path)
    puppet("connect", address=first.address)
    put(puppet)
    return first, lambda: start_server("--data-dir", tmp_path, "--listen", first.address)


def test_tokens_and_tls_both_ways(puppet, start_server, tmp_path):
    ca, _ = issue(tmp_path, "ca")
    cert, key = issue(tmp_path, "server", "ca")
    own = dict(zip(("cert", "key"), issue(tmp_path, "client", "ca"), strict=True))
    (tmp_path / "tokens").write_text("a-token-that-writes\na-token-that-reads read-only\n")
    tls = ["--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ca]
    address = start_server("--token-file", tmp_path / "tokens", *tls).address

    puppet("connect", address=address, token="a-token-that-writes\n", ca=ca, **own)
    put(puppet)
    puppet("connect", address=address, token="a-token-that-reads", ca=ca, **own)
    assert reason(puppet, **WRITE) == "PERMISSION_DENIED"
    assert total(puppet) == 0
    puppet("connect", address=address, token="another", ca=ca, **own)
    assert reason(puppet, **READ) == reason(puppet, **UPLOAD) == "UNAUTHENTICATED"
    stranger, _ = issue(tmp_path, "stranger")
    puppet("connect", address=address, token="a-token-that-writes", ca=stranger, **own)
    assert reason(puppet, **WRITE) == "UNREACHABLE"


def test_a_unix_socket(puppet, start_server, tmp_path_factory):
    path = tmp_path_factory.mktemp("unix") / "socket"
    puppet("connect", address=start_server("--listen", f"unix:{path}").address)
    puppet(**UPLOAD)
    assert total(puppet) == 1 << 20


def test_no_web_proxy_is_used(puppet, server, client, web_proxy):
    # Some libraries spare the usual spellings of loopback by themselves.
    port = server.address.rpartition(":")[2]
    puppet("connect", address=f"LOCALHOST:{port}", namespace=client.namespace)
    put(puppet)
    with pytest.raises(BlockingIOError):
        web_proxy.accept()


def test_an_absent_server_is_reported_and_nothing_is_in_doubt(puppet):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        puppet("connect", address=f"127.0.0.1:{taken.getsockname()[1]}", retries=1000)
        assert reason(puppet, **WRITE) == reason(puppet, **READ) == "UNREACHABLE"


def test_a_proxys_own_refusal_is_not_repeated(relayed, relay):
    relay.fail(9, grpc.StatusCode.UNAUTHENTICATED)
    assert reason(relayed, **READ) == "UNAUTHENTICATED"
    assert len(relay.take_methods()) == 1


def test_writes_go_on_while_the_server_renews_connections(puppet, start_server):
    puppet("connect", address=start_server("--in-memory", "--max-connection-age", "100ms").address)
    put(puppet)
    puppet(**WRITE, repeat=1000)
    assert total(puppet) == 2000


@pytest.mark.parametrize("stop", ["kill", "stop"])
def test_reads_outlast_a_restart(puppet, restartable, stop):
    first, restart = restartable
    puppet.send(**READ, repeat=1500)
    time.sleep(0.05)
    getattr(first, stop)()
    restart()
    assert puppet.answer()["results"] == [0]


def test_a_write_waits_for_a_connection_and_lands_once(puppet, restartable):
    first, restart = restartable
    first.kill()
    assert reason(puppet, **READ, timeout_ms=300) == "UNREACHABLE"
    puppet.send(**WRITE)
    assert not puppet.has_answered(0.3)
    restart()
    puppet.answer()
    assert total(puppet) == 2


def test_a_watch_outlasts_a_restart(puppet, restartable):
    first, restart = restartable
    assert puppet("watch", text="@t.sum()", values={})["results"] == [0]
    puppet.send("next")
    assert not puppet.has_answered(0.1)
    first.kill()
    with tensift.Client(restart().address) as other:
        other.eval("@t += 2", writes=True)
    assert puppet.answer()["results"] == [4]


@pytest.mark.parametrize(
    "order", [WRITE, UPLOAD, {"call": "delete", "name": "t"}], ids=["text", "upload", "delete"]
)
@pytest.mark.parametrize("code", [None, REFUSED_STREAM, ENHANCE_YOUR_CALM])
def test_a_write_that_is_cut_or_reset_is_in_doubt_and_not_repeated(puppet, order, code):
    with contextlib.closing(FailingPeer(code)) as peer:
        puppet("connect", address=peer.address)
        assert reason(puppet, **order) == "OUTCOME_UNKNOWN"
        assert len(peer.calls) == 1


def test_a_write_whose_reply_is_cut_is_not_repeated(relayed, relay):
    relay.cut_after = 0
    assert reason(relayed, **WRITE) == "OUTCOME_UNKNOWN"
    assert total(relayed) == 2


def test_a_read_whose_reply_is_cut_is_repeated_whole(relayed, relay):
    relay.cut_after = 2
    [result] = relayed("run", text="arange(500_000) + @t[0]", values={})["results"]
    assert np.array_equal(result, np.arange(500_000))
    assert relay.take_methods() == ["ExecuteStream"] * 2


def test_an_overloaded_server_is_asked_again_after_its_hint(relayed, relay):
    relay.fail(2, *OVERLOADED)
    assert relayed(**WRITE)["seconds"] > 0.4
    assert len(relay.take_methods()) == 3
    assert total(relayed) == 2


@pytest.mark.parametrize("retries", [0, 1])
def test_retries_are_counted(puppet, relay, retries):
    puppet("connect", address=relay.address, retries=retries)
    relay.fail(9, *OVERLOADED)
    assert reason(puppet, **READ) == "OVERLOADED"
    assert len(relay.take_methods()) == 1 + retries


@pytest.mark.parametrize(
    ("order", "ending", "expected"),
    [
        (READ, "timeout_ms", "DEADLINE_EXCEEDED"),
        (READ, "cancel_ms", "CANCELLED"),
        (WRITE, "timeout_ms", "OUTCOME_UNKNOWN"),
        (WRITE, "cancel_ms", "OUTCOME_UNKNOWN"),
    ],
)
def test_a_caller_gives_up(relayed, relay, order, ending, expected):
    _, has_left = relay.hang()
    assert reason(relayed, **order, **{ending: 300}) == expected
    assert has_left.wait(30)
    assert len(relay.take_methods()) == 1
