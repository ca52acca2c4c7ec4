"""One plot of every row that has a target: how far each is from it."""

import json
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

# What the plot shows, so that it can be drawn again after a run of only some benchmarks.
POINTS = Path(__file__).with_name("plotted.json")
MET, MISSED = "#1f6fb2", "#d1342f"


def points(rows):
    """For each line of the plot, the ratio, target and verdict of its rows. A grid is one line."""
    lines = {}
    for row in rows:
        if row.target:
            label = row.case if row.cell else f"{row.case}, against {row.peer}"
            point = [round(row.ratio, 2), row.target, bool(row.missed)]
            lines.setdefault(label.replace("`", ""), []).append(point)
    return lines


def draw(benchmarks, path):
    lines = [
        (f"{name}: {label}", line)
        for name, labelled in benchmarks.items()
        for label, line in labelled.items()
    ]
    figure = Figure(figsize=(5, 0.24 * len(lines) + 0.4))
    axes = figure.subplots()
    for y, (_, line) in enumerate(lines):
        for missed, colour, marker in [(False, MET, "o"), (True, MISSED, "x")]:
            shares = [ratio / target for ratio, target, verdict in line if verdict == missed]
            axes.plot(shares, [y] * len(shares), marker, color=colour, markersize=5, alpha=0.7)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("ratio / target (a cross is a miss)")
    axes.set_yticks(range(len(lines)), [label for label, _ in lines])
    axes.set_ylim(len(lines) - 0.5, -0.5)
    axes.grid(color="#e4e4e4")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    # Text stays text, and the same points give the same file.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tensift"}):
        figure.savefig(path, bbox_inches="tight", metadata={"Date": None, "Creator": None})


def redraw(path, name, rows, order):
    """With new `rows` for one benchmark. `order` names them all."""
    known = json.loads(POINTS.read_text()) | {name: points(rows)}
    benchmarks = {other: known[other] for other in order if other in known}
    entries = (f'"{other}": {json.dumps(lines)}' for other, lines in benchmarks.items())
    POINTS.write_text("{\n" + ",\n".join(entries) + "\n}\n")
    draw(benchmarks, path)
