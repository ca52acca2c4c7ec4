"""A benchmark is a module whose docstring describes it, and whose `rows()` yields `Row`s."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

UNITS = {"ms": 1e-3, "µs": 1e-6, "MiB": 2**20}


class Cell(NamedTuple):
    """A place in a grid, which shows many rows of one kind by their ratios."""

    line: str
    column: str
    note: str = ""


@dataclass(frozen=True)
class Row:
    """Two costs from the same run, in seconds or bytes. A ratio above 1 is in tensift's favour."""

    case: str  # With a `cell`, the title of its grid.
    ours: float
    peer: str
    theirs: float
    target: float | None = None  # The lowest ratio that will do.
    unit: str = "ms"
    noise: float = 0  # The share of the target by which the ratio may fall short.
    cell: Cell | None = None

    @property
    def ratio(self):
        return self.theirs / self.ours

    @property
    def missed(self):
        return self.target is not None and self.ratio < self.target * (1 - self.noise)

    def cost(self, amount):
        return f"{figure(amount / UNITS[self.unit])} {self.unit}"

    def in_list(self):
        target = f"{self.target:.3g}, {'MISSED' if self.missed else 'met'}" if self.target else ""
        costs = self.cost(self.ours), self.peer, self.cost(self.theirs)
        return [self.case, *costs, figure(self.ratio), target]

    def in_grid(self):
        ratio = figure(self.ratio)
        if self.target and self.ratio < self.target:
            ratio += " MISSED" if self.missed else f" ± {self.noise * self.target:.2f}"
        return f"{ratio} {self.cell.note}".strip()


def figure(number):
    """Three digits, and no exponent."""
    return f"{number:.{0 if number >= 100 else 1 if number >= 10 else 2}f}"


def table(heads, alignments, lines):
    heading = f"| {' | '.join(heads)} |\n|{'|'.join(alignments)}|"
    return "\n".join([heading, *(f"| {' | '.join(line)} |" for line in lines)])


def listing(rows):
    heads = ["Case", "tensift", "Against", "Its cost", "Ratio", "Target"]
    return table(heads, ["---", "--:", "---", "--:", "--:", "---"], map(Row.in_list, rows))


def grid(rows):
    texts = {row.cell[:2]: row.in_grid() for row in rows}
    lines, columns = (list(dict.fromkeys(labels)) for labels in zip(*texts, strict=True))
    return table(
        [rows[0].case, *columns],
        ["---"] + ["--:"] * len(columns),
        ([line, *(texts.get((line, column), "") for column in columns)] for line in lines),
    )


def tables(rows):
    """In Markdown: one list of the plain rows, then each grid."""
    plain = [row for row in rows if not row.cell]
    titles = dict.fromkeys(row.case for row in rows if row.cell)
    grids = ([row for row in rows if row.cell and row.case == title] for title in titles)
    return "\n\n".join(itertools.chain([listing(plain)] if plain else [], map(grid, grids)))
