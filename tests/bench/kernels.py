"""One thread, 2^24 float32 elements, and a random mask of which half is true.

A fill or an assignment stands against the fastest of five spellings in NumPy and PyTorch. Against a
peer the target is 1, less the noise. What memory allows is the time that it takes only to read a
kernel's operands, with NumPy's `max`, and the target is 85% of that rate.
"""

import numpy as np

from tests.bench import peers
from tests.bench.measure import (
    SHARE_OF_READING,
    noise,
    one_core,
    reading,
    select_operands,
    timed,
    turns,
)
from tests.bench.report import Row
from tests.bench.worker import Workers


def against_peer(case, ours, peer, theirs):
    """From the two contenders' turns."""
    return Row(case, np.median(ours), peer, np.median(theirs), 1, noise=noise(ours, theirs))


def against_reading(case, ours, **operands):
    ours, limit = np.median(turns(ours, reading(*operands.values()), rounds=15), axis=1)
    return Row(case, ours, f"only reading {', '.join(operands)}", limit, SHARE_OF_READING)


def selects(workers, x, mask):
    kept = x[mask]
    rivals = peers.selects(x, mask, kept.size)
    pairs = [(memory, peer) for memory in rivals for peer in rivals[memory]]
    ours = {
        (memory, form): workers.start("kernels", memory, "select", form, expected=kept)
        for memory, form in dict.fromkeys((memory, peer.mask) for memory, peer in pairs)
    }
    times = turns(*ours.values(), *(peer.run for _, peer in pairs), rounds=9)
    costs = dict(zip([*ours, *pairs], times, strict=True))
    for memory, peer in pairs:
        case = f"select, {memory} output" + (", packed mask" if peer.mask == "bits" else "")
        yield against_peer(case, costs[memory, peer.mask], peer.name, costs[memory, peer])
    plain = rivals["fresh"][0]
    yield Row(
        "select, reused output",
        np.median(costs["reused", "bytes"]),
        f"{plain.name}, always fresh",
        np.median(costs["fresh", plain]),
        15,
    )
    yield against_reading("select, reused output", ours["reused", "bytes"], x=x, mask=mask)


def write(workers, kernel, spellings, x, **operands):
    rivals = [timed(call) for call in spellings.values()]  # x now holds the result.
    ours = workers.start("kernels", "reused", kernel, "bytes", expected=x)
    mine, *times = turns(ours, *rivals, rounds=9)
    name, theirs = min(zip(spellings, times, strict=True), key=lambda pair: np.median(pair[1]))
    yield against_peer(f"{kernel} in place", mine, name, theirs)
    yield against_reading(f"{kernel} in place", ours, x=x, **operands)


def rows():
    x, mask = select_operands()
    values = x[mask] + 1
    with one_core(), Workers(x=x, mask=mask, values=values) as workers:
        yield from selects(workers, x, mask)
        yield from write(workers, "fill", peers.fills(x, mask, values[0]), x, mask=mask)
        assignments = peers.assignments(x, mask, values)
        yield from write(workers, "assign", assignments, x, mask=mask, values=values)
