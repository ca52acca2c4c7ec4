"""What it costs to get elements to the server and back, with default settings.

The select is that of 2^24 float32 elements under a random mask, half true. On one host it goes
through [shared memory](shared-memory.md), from ordinary arrays into a fresh one, or from shared
arrays into a shared one. The long link is a relay on loopback that delays each byte by 10 ms and
limits nothing else, to a server with `--in-memory --memory-limit 2GiB`. Plain TCP moves the same
bytes through such a relay, between buffers that it reuses. All connections have been used before. A
row has 1,024 elements. The bare echo sends as many ready-made bytes to a C++ server that does
nothing. The other bare call sends tensift the client's own request, ready-made, and reads no reply.
"""

import tempfile
from unittest import mock

import grpc
import numpy as np

import tensift
from tests.bench.measure import medians, select_operands, stopwatch, timed
from tests.bench.peer_server import peer_server
from tests.bench.report import Row
from tests.bench.service import BARE
from tests.bench.tcp_server import tcp_server, tcp_trader
from tests.bench.worker import Workers
from tests.long_link import long_link
from tests.server_process import Server

FLAGS = "--in-memory", "--device", "cpu"


def rows():
    yield from one_host()
    yield from far_away()
    yield from one_row()


def one_host():
    x, mask = select_operands()
    kept = x[mask]
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(*FLAGS, "--listen", f"unix:{folder}/socket") as server,
        tensift.Client(server.address) as client,
        Workers(x=x, mask=mask) as workers,
    ):
        shared = client.shared_copy(x), client.shared_copy(mask)
        cpp = "remote", "fresh", server.address, "1", "1"
        *ours, numpy, compress = medians(
            workers.start(*cpp, expected=kept),
            workers.start(*cpp, "shared", expected=kept),
            timed(lambda: client.masked_select(x, mask), kept),
            timed(lambda: client.masked_select(*shared), kept),
            timed(lambda: x[mask]),
            timed(lambda: np.compress(mask, x), kept),
            rounds=21,
        )
    for language, ordinary, in_place in ("C++", *ours[:2]), ("Python", *ours[2:]):
        case = f"64 MiB select on one host, {language}"
        yield Row(case, ordinary, "NumPy's local `x[mask]`", numpy, 4)
        yield Row(case, ordinary, "`np.compress`", compress, 1)
        yield Row(f"{case}, shared arrays", in_place, "NumPy's local `x[mask]`", numpy, 10)


def far_away():
    x, _ = select_operands()
    received, nothing = np.ones_like(x), np.ones(1, np.uint8)
    with (
        Server(*FLAGS, "--memory-limit", "2GiB") as server,
        long_link(server.address) as address,
        tensift.Client(address) as client,
        Workers(x=x) as workers,
        tcp_server(x.nbytes) as tcp_address,
        long_link(tcp_address) as far_tcp_address,
        tcp_trader(far_tcp_address) as trade,
    ):
        cpp = "remote", "fresh", address, "1", "1"
        times = medians(
            workers.start(*cpp, "put", expected=x),
            timed(lambda: client.put("x", x)),
            timed(lambda: trade(x, nothing)),
            workers.start(*cpp, "get", expected=x),
            timed(client["x"].numpy, x),
            timed(lambda: trade(nothing, received)),
        )
    for verb, (*ours, tcp) in ("put", times[:3]), ("get", times[3:]):
        for language, time in zip(("C++", "Python"), ours, strict=True):
            case = f"64 MiB {verb} at a 20 ms round trip, {language}"
            yield Row(case, time, "plain TCP", tcp, 1 / 3)


def one_row():
    row, calls = np.arange(1024, dtype=np.float32), 200
    parcel = b"\x0a\x80\x20" + row.tobytes()
    direct = [("grpc.enable_http_proxy", 0)]
    with (
        Server(*FLAGS) as server,
        tensift.Client(server.address) as client,
        grpc.insecure_channel(server.address, direct) as channel,
        peer_server(BARE) as bare_address,
        grpc.insecure_channel(bare_address, direct) as bare_channel,
    ):
        t = client.put("t", np.zeros((1024, row.size), row.dtype))
        echo = bare_channel.unary_unary("/tensift.bench.Bare/Echo")
        execute = channel.unary_unary("/tensift.v1.TensorService/Execute")
        t[7] = row
        np.testing.assert_array_equal(t[7].numpy(), row)
        np.testing.assert_equal(echo(parcel), parcel)

        def many(call):
            return stopwatch(lambda: [call() for _ in range(calls)])

        def compare(case, call):
            with mock.patch.object(
                client._transport, "unary", wraps=client._transport.unary
            ) as spy:
                call()
            request = spy.call_args.args[1]
            times = medians(many(call), many(lambda: echo(parcel)), many(lambda: execute(request)))
            ours, bare, same = (time / calls for time in times)
            yield Row(case, ours, "a bare grpcio echo", bare, 1 / 1.5, "µs")
            yield Row(case, ours, "bare grpcio, same request", same, None, "µs")

        yield from compare("`t[7].numpy()`", lambda: t[7].numpy())
        yield from compare("`t[7] = row`", lambda: t.__setitem__(7, row))
