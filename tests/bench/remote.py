"""A whole select of 2^24 float32 elements from the C++ client, over TCP loopback.

x and a random mask, half true, go to the server, and the result comes back. The client links
tcmalloc, as its manual advises.
"""

from tests.bench.measure import medians, select_operands, timed
from tests.bench.report import Row
from tests.bench.worker import Workers
from tests.server_process import Server


def rows():
    x, mask = select_operands()
    kept = x[mask]
    with Server("--device", "cpu") as server, Workers(x=x, mask=mask) as workers:
        ours, numpy = medians(
            workers.start("remote", "fresh", server.address, expected=kept),
            timed(lambda: x[mask]),
        )
        peak = server.peak_resident_bytes()
    yield Row("select", ours, "NumPy's local `x[mask]`", numpy, 1)
    # The client packs the mask.
    bound = 1.25 * (x.nbytes + mask.size // 8 + kept.nbytes) + 128 * 2**20
    yield Row("server's peak memory", peak, "1.25 x inputs and outputs + 128 MiB", bound, 1, "MiB")
