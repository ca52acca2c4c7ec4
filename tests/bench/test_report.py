"""What `./dev bench` makes of its times."""

import numpy as np
import pytest

from tests.bench.measure import noise
from tests.bench.page import with_section
from tests.bench.report import Cell, Row, tables


def test_plain_rows_are_a_list_and_cells_a_grid():
    rows = [
        Row("Grid", 1, "peer", 2, 1, cell=Cell("a", "left", "P")),
        Row("select", 0.002, "NumPy", 0.02, 15),
        Row("Grid", 1, "peer", 0.97, 1, noise=0.05, cell=Cell("a", "right")),
        Row("Grid", 1, "peer", 0.9, 1, noise=0.05, cell=Cell("b", "right")),
    ]
    assert [row.missed for row in rows] == [False, True, False, True]
    assert tables(rows).splitlines()[2:] == [
        "| select | 2.00 ms | NumPy | 20.0 ms | 10.0 | 15, MISSED |",
        "",
        "| Grid | left | right |",
        "|---|--:|--:|",
        "| a | 2.00 P | 0.97 ± 0.05 |",
        "| b |  | 0.90 MISSED |",
    ]


def test_writing_a_section_keeps_the_rest_of_the_page():
    page = with_section("# Title\n", "first", "old") + "\nProse.\n"
    page = with_section(page, "second", "other")
    assert with_section(page, "first", r"new \1") == page.replace("old", r"new \1")


def test_noise_leaves_out_what_slows_both_contenders():
    drift = np.linspace(1, 3, 9)
    assert noise(drift, 2 * drift) == pytest.approx(0)
    assert noise(drift, drift * np.exp(np.linspace(-0.3, 0.3, 9))) == pytest.approx(0.158)
