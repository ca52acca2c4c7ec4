"""What the server makes of its host: the limit on open files, and IPv6 or the lack of it."""

import contextlib
import re
import resource
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import grpc
import pytest

import tensift
from tests.e2e.test_monitoring import DIRECT, get
from tests.e2e.wire import Caller, eventually
from tests.server_process import PROGRAMS, fails_to_start

WITHOUT_IPV6 = shlex.join([sys.executable, str(Path(__file__).with_name("without_ipv6.py"))])


@pytest.fixture
def launched_by(tmp_path):
    """Makes a folder whose tensiftd is the real one, after the given words of a shell."""

    def folder(words):
        script = tmp_path / "tensiftd"
        script.write_text(f'#!/bin/sh\n{words} {shlex.quote(str(PROGRAMS / "tensiftd"))} "$@"\n')
        script.chmod(0o755)
        return tmp_path

    return folder


def accepted(address, count, sockets):
    """Opens `count` connections, and returns how many the server took. It must close the others."""
    host, port = address.rsplit(":", 1)
    taken = 0
    for _ in range(count):
        connection = sockets.enter_context(socket.create_connection((host, port), timeout=30))
        with contextlib.suppress(ConnectionError):
            # HTTP/2's greeting, and an empty SETTINGS frame.
            connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0")
            taken += bool(connection.recv(1))
    return taken


def test_the_soft_limit_on_open_files_is_raised(start_server, launched_by):
    server = start_server(programs=launched_by("ulimit -Sn 64; exec"))
    soft, hard = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    assert soft == hard
    with contextlib.ExitStack() as sockets:
        assert accepted(server.address, 100, sockets) == 100


def test_connections_past_the_hard_limit_are_refused_and_saves_work(
    start_server, launched_by, tmp_path
):
    flags = ["--data-dir", tmp_path / "data", "--admin-listen", "127.0.0.1:0"]
    server = start_server(*flags, programs=launched_by("ulimit -n 256; exec"))
    eventually(lambda: "ulimit -Hn) is 256" in server.log())
    room = int(re.search(r"lowered --max-connections to (\d+)", server.log())[1])
    assert room > 100
    with Caller(server.address) as first, tensift.Client(server.address) as client:
        first.call("GetServerInfo", b"")
        client.put("t", [1, 2])
        with contextlib.ExitStack() as sockets:
            assert accepted(server.address, 300, sockets) == room - 2
            with Caller(server.address) as late:
                assert late.refused("GetServerInfo", b"")[0] == grpc.StatusCode.UNAVAILABLE
            client.save("t")
            assert len(list((tmp_path / "data").glob("*.safetensors"))) == 1
            assert get(server, "/readyz")[0] == 200
        with contextlib.ExitStack() as sockets:
            eventually(lambda: accepted(server.address, 1, sockets))


@pytest.mark.usefixtures("ipv6")
def test_the_addresses_of_a_name_share_the_hard_limit(start_server, launched_by):
    server = start_server("--listen", "localhost:0", programs=launched_by("ulimit -n 256; exec"))
    port = server.address.split(":")[1]
    with contextlib.ExitStack() as sockets:
        taken = [accepted(f"{host}:{port}", 150, sockets) for host in ("127.0.0.1", "::1")]
    assert 100 < sum(taken) <= 128


def test_a_hard_limit_that_leaves_no_connection_is_an_error(start_server, launched_by):
    with pytest.raises(RuntimeError, match=r"no connection fits: .*ulimit -Hn\) is 100"):
        start_server(programs=launched_by("ulimit -n 100; exec"))


def test_the_load_tester_raises_its_own_limit(server):
    load = ["--connections", "100", "--requests", "100", "--warmup", "0s", "--max-errors", "0"]
    command = [PROGRAMS / "tensift", "loadtest", "--server", server.address, *load]
    run = subprocess.run(
        ["sh", "-c", 'ulimit -Sn 64; exec "$@"', "sh", *command], capture_output=True, timeout=120
    )
    assert run.returncode == 0, run.stderr


def admin_port(server):
    eventually(lambda: "admin on" in server.log())
    return re.search(r"admin on \S+:(\d+)", server.log())[1]


def is_ready(address):
    with DIRECT.open(f"http://{address}/readyz", timeout=30) as response:
        return response.status == 200


def probe(address, programs=PROGRAMS):
    command = [programs / "tensiftd", "--probe", "--admin-listen", address]
    return subprocess.run(command, timeout=60).returncode


@pytest.fixture
def ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6 on loopback")


@pytest.mark.usefixtures("ipv6")
@pytest.mark.parametrize("host", ["0.0.0.0", "[::]"])
def test_a_wildcard_admin_address_means_both_families(start_server, host):
    port = admin_port(start_server("--admin-listen", f"{host}:0"))
    assert is_ready(f"127.0.0.1:{port}")
    assert is_ready(f"[::1]:{port}")
    assert probe(f"{host}:{port}") == 0
    assert "in use" in fails_to_start("--admin-listen", f"{host}:{port}")


@pytest.mark.usefixtures("ipv6")
def test_an_ipv6_admin_address_means_itself_alone(start_server):
    port = admin_port(start_server("--admin-listen", "[::1]:0"))
    assert (probe(f"[::1]:{port}"), probe(f"127.0.0.1:{port}")) == (0, 1)


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]"])
def test_a_wildcard_admin_address_works_without_ipv6(start_server, launched_by, host):
    programs = launched_by(f"exec {WITHOUT_IPV6}")
    port = admin_port(start_server("--admin-listen", f"{host}:0", programs=programs))
    assert is_ready(f"127.0.0.1:{port}")
    assert probe(f"[::1]:{port}") == 1
    assert probe(f"{host}:{port}", programs) == 0
