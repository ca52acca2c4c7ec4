"""Without micromamba, as in the image's build, py-rattler reads the lists, and it is stricter."""

import re
from pathlib import Path

import pytest
from rattler import MatchSpec

ROOT = Path(__file__).parents[2]
FOLDERS = [".", "kernels/cuda", "tests/deploy", "tests/fuzz", "tests/languages"]


@pytest.mark.parametrize("folder", FOLDERS)
def test_py_rattler_reads_every_package(folder):
    text = (ROOT / folder / "environment.yml").read_text()
    specs = re.findall(r"^ *- *(.*)", text.partition("dependencies:")[2], re.M)
    assert specs
    for spec in specs:
        assert spec.startswith(MatchSpec(spec, strict=True).name.normalized)
