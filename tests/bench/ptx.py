"""Counts what each CUDA kernel does on the PTX runner. Counts are not times."""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.page import with_section
from tests.bench.report import table

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "gpu-kernels.md"
HEADS = [
    "Operation",
    "Kernel",
    "Instructions",
    "Divisions",
    "Sectors a load",
    "Sectors a store",
    "Registers",
    "Spilled bytes",
]


def output_of(*command, stream="stdout"):
    pipe = {stream: subprocess.PIPE}
    done = subprocess.run(command, text=True, **pipe)
    if done.returncode != 0:
        sys.exit(done.stderr or done.returncode)
    return getattr(done, stream)


def resources(ptx):
    """Each kernel's registers and spilled bytes for a thread, as ptxas reports them for sm_90."""
    ptxas = Path(os.environ["CUDACXX"]).with_name("ptxas")
    log = output_of(ptxas, "-v", "-arch=sm_90", ptx, "-o", os.devnull, stream="stderr")
    found = re.findall(
        r"entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers", log, re.DOTALL
    )
    return {entry: (int(registers), int(spilled)) for entry, spilled, registers in found}


def sectors(grids, kind):
    instructions = sum(grid[kind]["instructions"] for grid in grids)
    touches = sum(grid[kind]["touches"] for grid in grids)
    return f"{touches / instructions:.1f}" if instructions else ""


def line(grids, used):
    """One of CUB's algorithms is several grids, and shows the most that any of them uses."""
    warps = grids[0]["elements"] / 32
    return [
        grids[0]["operation"],
        f"`{grids[0]['kernel']}`",
        f"{sum(grid['instructions'] for grid in grids) / warps:.1f}",
        f"{sum(grid['divisions'] for grid in grids) / warps:.2f}",
        sectors(grids, "loads"),
        sectors(grids, "stores"),
        *(str(max(used[grid["entry"]][column] for grid in grids)) for column in (0, 1)),
    ]


def counts():
    with tempfile.NamedTemporaryFile(suffix=".ptx") as ptx:
        printed = output_of(ROOT / "build" / "tests" / "bench_ptx", ptx.name)
        used = resources(ptx.name)
    grids = map(json.loads, printed.splitlines())
    kernels = itertools.groupby(grids, lambda grid: (grid["operation"], grid["kernel"]))
    return [line(list(group), used) for _, group in kernels]


def main():
    parser = argparse.ArgumentParser(prog="./dev bench ptx", description=__doc__)
    parser.add_argument("--write", action="store_true", help=f"also put the table in {PAGE.name}")
    write = parser.parse_args().write
    text = table(HEADS, ["---"] * 2 + ["--:"] * 6, counts())
    print(f"PTX for sm_90. Instructions and divisions are for 32 elements.\n\n{text}")
    if write:
        PAGE.write_text(with_section(PAGE.read_text(), "ptx", text))


if __name__ == "__main__":
    main()
