"""A benchmark is a module whose docstring describes it, and whose `rows()` yields `Row`s."""

from dataclasses import dataclass

UNITS = {"ms": 1e-3, "MiB": 2**20}


@dataclass(frozen=True)
class Row:
    """Two costs from the same run, in seconds or bytes. A ratio above 1 is in tensift's favour."""

    case: str
    ours: float
    peer: str
    theirs: float
    target: float | None = None  # The lowest ratio that will do.
    unit: str = "ms"

    @property
    def ratio(self):
        return self.theirs / self.ours

    @property
    def missed(self):
        return self.target is not None and self.ratio < self.target

    def cells(self):
        ours, theirs = (
            f"{figure(cost / UNITS[self.unit])} {self.unit}" for cost in (self.ours, self.theirs)
        )
        target = f"{self.target:g}, {'MISSED' if self.missed else 'met'}" if self.target else ""
        return [self.case, ours, self.peer, theirs, figure(self.ratio), target]


def figure(number):
    """Three digits, and no exponent."""
    return f"{number:.{0 if number >= 100 else 1 if number >= 10 else 2}f}"


def print_table(rows):
    """Prints each row as it comes, and returns how many missed their targets."""
    print("| Case | tensift | Against | Its cost | Ratio | Target |\n|---|--:|---|--:|--:|---|")
    missed = 0
    for row in rows:
        print("|", " | ".join(row.cells()), "|", flush=True)
        missed += row.missed
    print()
    return missed
