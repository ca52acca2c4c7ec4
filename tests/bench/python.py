"""A whole select of 2^24 float32 elements from Python, over TCP loopback."""

import tensift
from tests.bench.measure import medians, select_operands, timed
from tests.bench.plain_server import plain_select
from tests.bench.report import Row
from tests.server_process import Server


def rows():
    x, mask = select_operands()
    kept = x[mask]
    with (
        Server("--in-memory", "--device", "cpu") as server,
        tensift.Client(server.address) as client,
        plain_select() as select,
    ):
        ours, plain, numpy = medians(
            timed(lambda: client.masked_select(x, mask), kept),
            timed(lambda: select(x, mask), kept),
            timed(lambda: x[mask]),
            rounds=9,
        )
    yield Row("select", ours, "a plain grpcio server around NumPy", plain, 5)
    yield Row("select", ours, "NumPy's local `x[mask]`", numpy)
