"""Measures tensift beside its peers, and prints a Markdown table for each benchmark.

The exit code is 1 if a target was missed.
"""

import argparse
import importlib
import os
import sys

from tests.bench.report import print_table

BENCHMARKS = ["kernels", "widths", "indexing", "remote", "python", "resident"]


def main():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or BENCHMARKS
    for name in names:
        if name not in BENCHMARKS:
            parser.error(f"no benchmark '{name}'; there are {', '.join(BENCHMARKS)}")

    os.environ["POLARS_MAX_THREADS"] = "1"  # Polars reads it on import.
    missed = 0
    for name in names:
        benchmark = importlib.import_module(f"tests.bench.{name}")
        print(f"## {name}\n\n{benchmark.__doc__.strip()}\n")
        missed += print_table(benchmark.rows())
    print(f"Targets missed: {missed}")
    return 1 if missed else 0


sys.exit(main())
