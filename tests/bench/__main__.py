"""Measures tensift beside its peers, and prints Markdown tables for each benchmark.

The exit code is 1 if a target was missed.
"""

import argparse
import importlib
import os
import sys

from tests.bench.page import PAGE, with_section
from tests.bench.plot import redraw
from tests.bench.report import tables

BENCHMARKS = [
    "kernels",
    "widths",
    "indexing",
    "service",
    "wire",
    "python",
    "languages",
    "resident",
    "queries",
    "durable",
    "fairness",
    "tester",
]

# Read on import. Polars and Arrow would give idle memory back to the system between their turns,
# and then pay for fresh pages in a row that compares warm ones.
PEER_SETTINGS = {
    "POLARS_MAX_THREADS": "1",
    "POLARS_THP": "1",  # Huge pages, which NumPy and tensift ask for unbidden.
    "THP_MEM_ALLOC_ENABLE": "1",  # The same for PyTorch.
    "OMP_NUM_THREADS": "1",
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:-1",
    "MIMALLOC_PURGE_DELAY": "60000",
}


def main():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument(
        "--write", action="store_true", help="also put the tables and a plot in docs/performance.md"
    )
    options = parser.parse_args()
    for name in options.names:
        if name not in BENCHMARKS:
            parser.error(f"no benchmark '{name}'; there are {', '.join(BENCHMARKS)}")

    os.environ.update(PEER_SETTINGS)
    missed = 0
    for name in options.names or BENCHMARKS:
        print(f"## {name}\n", flush=True)
        benchmark = importlib.import_module(f"tests.bench.{name}")
        rows = list(benchmark.rows())
        text = f"{benchmark.__doc__.strip()}\n\n{tables(rows)}"
        print(text, end="\n\n")
        missed += sum(row.missed for row in rows)
        if options.write:
            PAGE.write_text(with_section(PAGE.read_text(), name, text))
            redraw(PAGE.with_suffix(".svg"), name, rows, BENCHMARKS)
    print(f"Targets missed: {missed}")
    return 1 if missed else 0


sys.exit(main())
