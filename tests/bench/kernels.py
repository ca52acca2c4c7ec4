"""One thread, 2^24 float32 elements, and a random mask of which half is true."""

import polars as pl

from tests.bench.measure import medians, select_operands, timed
from tests.bench.report import Row
from tests.bench.worker import Workers


def rows():
    x, mask = select_operands()
    kept = x[mask]
    values = kept + 1
    series, bits = pl.Series(x), pl.Series(mask)
    with Workers(x=x, mask=mask, values=values) as workers:
        reused, fresh, packed, numpy, polars = medians(
            workers.start("kernels", "reused", "select", "bytes", expected=kept),
            workers.start("kernels", "fresh", "select", "bytes", expected=kept),
            workers.start("kernels", "reused", "select", "bits", expected=kept),
            timed(lambda: x[mask]),
            timed(lambda: series.filter(bits), kept),
            rounds=31,
        )
        yield Row("select, reused output", reused, "NumPy `x[mask]`", numpy, 15)
        yield Row("select, fresh output", fresh, "NumPy `x[mask]`", numpy)
        yield Row("select, reused output, packed mask", packed, "Polars `filter`", polars, 1)

        for kernel, value, spelling in [("fill", values[0], "value"), ("assign", values, "values")]:
            numpy = timed(lambda value=value: x.__setitem__(mask, value))
            ours = workers.start("kernels", "reused", kernel, "bytes", expected=x)
            ours, numpy = medians(ours, numpy)
            yield Row(f"{kernel} in place", ours, f"NumPy `x[mask] = {spelling}`", numpy)
