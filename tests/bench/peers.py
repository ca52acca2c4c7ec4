"""The libraries that select under a mask on one thread, in each spelling that might be fastest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import torch

from tests.bench.measure import stopwatch, timed

# The others only move the bits of a 16-byte element, so any type of that width will do.
ARROW_TYPES = {np.dtype(np.complex128): pa.decimal128(38)}


class Peer(NamedTuple):
    name: str
    mask: str  # The form that it starts from: "bytes" or "bits".
    run: Callable[[], float]


def selects(x, mask, count):
    """The peers with a "reused" output, and those with a "fresh" one. `count` are true."""
    out = np.ones(count, x.dtype)
    tensor, flags, tensor_out = map(torch.from_numpy, (x, mask, out))
    arrow_type = ARROW_TYPES.get(x.dtype) or pa.from_numpy_dtype(x.dtype)
    column, bits = (
        pa.Array.from_buffers(arrow_type, x.size, [None, pa.py_buffer(x)]),
        pa.array(mask),
    )
    series, series_bits = pl.Series(column), pl.Series(bits)

    def from_bytes(name, call):
        return Peer(name, "bytes", stopwatch(call))

    def take():  # `compress` with `out` goes through a buffer.
        x.take(mask.nonzero()[0], out=out, mode="wrap")

    return {
        "reused": [
            from_bytes("NumPy `take` with `out`", take),
            from_bytes(
                "PyTorch `masked_select` with `out`",
                lambda: torch.masked_select(tensor, flags, out=tensor_out),
            ),
            # These two allocate from pools, which a first run fills.
            Peer("Arrow `filter`", "bits", timed(lambda: column.filter(bits))),
            Peer("Polars `filter`", "bits", timed(lambda: series.filter(series_bits))),
        ],
        "fresh": [
            from_bytes("NumPy `x[mask]`", lambda: x[mask]),
            from_bytes("NumPy `compress`", lambda: np.compress(mask, x)),
            from_bytes("PyTorch `x[mask]`", lambda: tensor[flags]),
        ],
    }


def fills(x, mask, value):
    tensor, flags = torch.from_numpy(x), torch.from_numpy(mask)
    return {
        "NumPy `x[mask] = value`": lambda: x.__setitem__(mask, value),
        "NumPy `x[flatnonzero(mask)] = value`": lambda: x.__setitem__(np.flatnonzero(mask), value),
        "NumPy `putmask`": lambda: np.putmask(x, mask, value),
        "NumPy `copyto`": lambda: np.copyto(x, value, where=mask),
        "PyTorch `masked_fill_`": lambda: tensor.masked_fill_(flags, value.item()),
    }


def assignments(x, mask, values):
    tensor, flags, source = map(torch.from_numpy, (x, mask, values))
    return {
        "NumPy `x[mask] = values`": lambda: x.__setitem__(mask, values),
        "NumPy `x[flatnonzero(mask)] = values`": lambda: x.__setitem__(
            np.flatnonzero(mask), values
        ),
        "NumPy `place`": lambda: np.place(x, mask, values),
        "PyTorch `masked_scatter_`": lambda: tensor.masked_scatter_(flags, source),
        "PyTorch `x[mask] = values`": lambda: tensor.__setitem__(flags, source),
    }
