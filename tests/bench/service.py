"""Whole selects from the C++ client, over TCP loopback.

x is float32 and the mask is random, half true. Both go to the server, and the result comes back.
The client links tcmalloc, as its manual advises. The bare gRPC stream moves the same bytes, and
the echo returns x whole; neither end of either copies or reads them. Outputs are fresh unless the
row says otherwise. A server that allows fewer calls gives each a
[wider window](operations.md#sizing) in the same memory.
"""

import contextlib

import numpy as np

from tests.bench.flight_server import flight_select
from tests.bench.load import loadtest, running_loadtest
from tests.bench.measure import SIZE, medians, select_operands, timed
from tests.bench.peer_server import peer_server
from tests.bench.report import Row
from tests.bench.worker import Workers
from tests.server_process import PROGRAMS, Server

BARE = PROGRAMS.parent / "tests" / "bench_bare"
SMALL_CALLS = 2000


def rows():
    yield from large()
    yield from small()
    yield from tail()
    yield from scale()


def large():
    x, mask = select_operands()
    kept = x[mask]
    sent = np.concatenate([x.view(np.uint8), np.packbits(mask)])  # The client packs the mask.
    with (
        Server("--in-memory", "--device", "cpu") as server,
        Server("--in-memory", "--device", "cpu", "--max-calls", "256") as wide,
        peer_server(BARE) as bare_address,
        flight_select(x, mask) as select,
        Workers(x=x, mask=mask) as workers,
        Workers(x=sent) as bare_workers,
    ):
        fresh, reused, wide_fresh, wide_reused, numpy, bare, arrow = medians(
            *(
                workers.start("remote", memory, each.address, "1", "1", expected=kept)
                for each in (server, wide)
                for memory in ("fresh", "reused")
            ),
            timed(lambda: x[mask]),
            bare_workers.start(
                "bare", "fresh", bare_address, "1", "1", str(kept.nbytes), expected=sent
            ),
            timed(select, kept),
            rounds=25,
        )
        peak = server.peak_resident_bytes()
    for flags, into_fresh, into_reused in (
        ("", fresh, reused),
        (", `--max-calls 256`", wide_fresh, wide_reused),
    ):
        yield Row(f"64 MiB{flags}", into_fresh, "NumPy's local `x[mask]`", numpy, 2)
        yield Row(f"64 MiB, reused output{flags}", into_reused, "a bare gRPC stream", bare, 0.8)
    yield Row("64 MiB", fresh, "an Arrow Flight server", arrow, 1)
    bound = 1.25 * (sent.nbytes + kept.nbytes) + 128 * 2**20
    yield Row("server's peak memory", peak, "1.25 x inputs and outputs + 128 MiB", bound, 1, "MiB")


def small():
    x, mask = (operand[:1024] for operand in select_operands())
    with (
        Server("--in-memory", "--device", "cpu") as server,
        peer_server(BARE) as bare_address,
        Workers(x=x, mask=mask) as workers,
    ):
        for callers in (1, 16):
            load = (str(callers), str(SMALL_CALLS))
            ours, bare = medians(
                workers.start("remote", "fresh", server.address, *load, expected=x[mask]),
                workers.start("bare", "fresh", bare_address, *load, expected=x),
                rounds=9,
            )
            case = f"{SMALL_CALLS:,} of 4 KiB, {callers} at a time"
            yield Row(case, ours, "a bare gRPC echo", bare, 0.7)


def tail():
    """The open loop times each request from when it was due."""
    steady = ("--shape", "1024", "--rate", "500", "--duration", "3s")
    with Server("--in-memory", "--device", "cpu") as server:
        alone, beside = [], []
        for _ in range(3):
            alone.append(loadtest(server, *steady)["latency_ms"]["p99"] / 1000)
            with running_loadtest(server, "--shape", str(4 * SIZE)):
                beside.append(loadtest(server, *steady)["latency_ms"]["p99"] / 1000)
    case = "p99 of 4 KiB beside 256 MiB"
    yield Row(case, np.median(beside), "the same alone", np.median(alone), 0.1)


def scale():
    x, mask = select_operands()
    with contextlib.ExitStack() as stack:
        servers, contenders = [], []
        for times in (10, 1):
            server = stack.enter_context(Server("--in-memory", "--device", "cpu"))
            servers.append((server, server.peak_resident_bytes()))
            workers = stack.enter_context(Workers(x=np.tile(x, times), mask=np.tile(mask, times)))
            kept = np.tile(x[mask], times)
            contenders.append(
                workers.start("remote", "fresh", server.address, "1", "1", expected=kept)
            )
        long, short = medians(*contenders, rounds=9)
        more, less = (server.peak_resident_bytes() - idle for server, idle in servers)
    yield Row("640 MiB, time for each 64", long / 10, "64 MiB", short, 0.8)
    yield Row("640 MiB, server memory for each 64", more / 10, "64 MiB", less, 0.8, "MiB")
