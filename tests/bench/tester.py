"""`tensift loadtest` beside ghz, each holding one rate of one request over TCP loopback.

The two take turns, and each figure is the median of seven runs of 1 s. A row is met if the two
agree within 15%, either way.
"""

import json
import os
import shutil
import statistics
import subprocess
from base64 import b64encode
from pathlib import Path

import numpy as np

import tensift
from tests.bench.report import Row
from tests.server_process import PROGRAMS, Server

GHZ = "github.com/bojand/ghz/cmd/ghz@v0.120.0"
TURNS = 7
CALLERS = 8


class Agreement(Row):
    @property
    def missed(self):
        return not self.target <= self.ratio <= 2 - self.target


def find_ghz():
    folder = Path(__file__).parents[2] / ".env" / "ghz"
    if found := shutil.which("ghz") or shutil.which("ghz", path=folder):
        return found
    if not shutil.which("go"):
        raise SystemExit("the benchmark 'tester' needs ghz on PATH, or Go to build it")
    settings = {"GOBIN": str(folder), "CGO_ENABLED": "0"}
    subprocess.run(["go", "install", GHZ], env=os.environ | settings, check=True)
    return folder / "ghz"


def report(*command):
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def ours(address, rate, flags):
    """The seconds between requests, and the median latency."""
    found = report(
        *(PROGRAMS / "tensift", "loadtest", "--server", address, "--format", "json", *flags),
        *("--rate", str(rate), "--requests", str(rate), "--concurrency", str(CALLERS)),
        *("--rpc", "unary", "--warmup", "0", "--max-errors", "0"),
    )
    return 1 / found["requests_per_second"], found["latency_ms"]["p50"] / 1e3


def theirs(address, rate, request):
    found = report(
        *(find_ghz(), "--insecure", "--format", "json", "--data", json.dumps(request)),
        *("--rps", str(rate), "--total", str(rate), "--concurrency", str(CALLERS)),
        *("--call", "tensift.v1.TensorService/Execute", address),
    )
    if found["statusCodeDistribution"] != {"OK": rate}:
        raise RuntimeError(f"ghz met errors: {found['errorDistribution']}")
    return 1 / found["rps"], statistics.median(call["latency"] for call in found["details"]) / 1e9


def compare(case, rate, our_run, their_run):
    runs = [(*our_run(rate), *their_run(rate)) for _ in range(TURNS)]
    our_gap, our_median, gap, median = map(statistics.median, zip(*runs, strict=True))
    case = f"{case}, {rate} a second"
    yield Agreement(f"{case}: time between replies", our_gap, "ghz", gap, 0.85)
    yield Agreement(f"{case}: p50", our_median, "ghz", median, 0.85)


def selects(address):
    """Most of the time is the client's and gRPC's."""
    random = np.random.default_rng(0)
    x, bits = random.random(1024, np.float32), np.packbits(random.random(1024) < 0.5)
    inputs = {
        "x": {"dtype": "DTYPE_FLOAT32", "data": b64encode(x).decode()},
        "m": {"dtype": "DTYPE_BOOL", "data": b64encode(bits).decode(), "bit_packed": True},
    }
    request = {
        "inputs": {name: tensor | {"shape": [1024]} for name, tensor in inputs.items()},
        "steps": [{"masked_select": {"x": "x", "mask": "m"}}],
    }
    return compare(
        "4 KiB select",
        1000,
        lambda rate: ours(address, rate, []),
        lambda rate: theirs(address, rate, request),
    )


def counts(client, address):
    """Most of the time is the server's."""
    mask = np.random.default_rng(0).integers(2, size=2**26, dtype=bool)
    flags = ["--op", "count-nonzero", "--resident", "--dtype", "bool", "--shape", str(mask.size)]
    request = {"steps": [{"load": {"name": "m"}, "name": "m"}, {"count_nonzero": {"x": "m"}}]}

    def their_run(rate):
        client.put("m", mask)  # Afresh for each run, as the tester stores its own.
        found = theirs(address, rate, request)
        del client["m"]
        return found

    case = "count of 2^26 resident bools"
    return compare(case, 50, lambda rate: ours(address, rate, flags), their_run)


def rows():
    with (
        Server("--in-memory", "--device", "cpu", "--log-requests", "none") as server,
        tensift.Client(server.address) as client,
    ):
        yield from selects(server.address)
        yield from counts(client, server.address)
