"""One thread, 2^24 float32 elements, and a random mask of which half is true.

A fill or an assignment stands against the fastest of five spellings in NumPy and PyTorch. The
last row shows what memory allows: the time that it takes only to read an assignment's operands.
"""

from tests.bench import peers
from tests.bench.measure import medians, one_core, select_operands, timed
from tests.bench.report import Row
from tests.bench.worker import Workers


def selects(workers, x, mask):
    kept = x[mask]
    rivals = peers.selects(x, mask, kept.size)
    pairs = [(memory, peer) for memory in rivals for peer in rivals[memory]]
    ours = {
        (memory, form): workers.start("kernels", memory, "select", form, expected=kept)
        for memory, form in dict.fromkeys((memory, peer.mask) for memory, peer in pairs)
    }
    times = medians(*ours.values(), *(peer.run for _, peer in pairs), rounds=9)
    costs = dict(zip([*ours, *pairs], times, strict=True))
    for memory, peer in pairs:
        case = f"select, {memory} output" + (", packed mask" if peer.mask == "bits" else "")
        yield Row(case, costs[memory, peer.mask], peer.name, costs[memory, peer], 1.5)
    plain = rivals["fresh"][0]
    yield Row(
        "select, reused output",
        costs["reused", "bytes"],
        f"{plain.name}, always fresh",
        costs["fresh", plain],
        15,
    )


def write(workers, kernel, x, spellings, target):
    rivals = [timed(call) for call in spellings.values()]  # x now holds the result.
    ours = workers.start("kernels", "reused", kernel, "bytes", expected=x)
    ours, *times = medians(ours, *rivals, rounds=9)
    theirs, name = min(zip(times, spellings, strict=True))
    return Row(f"{kernel} in place", ours, name, theirs, target)


def rows():
    x, mask = select_operands()
    values = x[mask] + 1
    with one_core(), Workers(x=x, mask=mask, values=values) as workers:
        yield from selects(workers, x, mask)
        yield write(workers, "fill", x, peers.fills(x, mask, values[0]), 8)
        yield write(workers, "assign", x, peers.assignments(x, mask, values), 15)
        ours, reading = medians(
            workers.start("kernels", "reused", "assign", "bytes", expected=x),
            timed(lambda: (x.max(), mask.view("uint8").max(), values.max())),
        )
        yield Row("assign in place", ours, "NumPy `max` of x, mask and values", reading)
