"""The worked examples in client/examples/python."""

import contextlib
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.arrays import assert_same, noise
from tests.client.relay import Relay

EXAMPLES = Path(__file__).parents[3] / "client/examples/python"


def run(example, *arguments):
    subprocess.run([sys.executable, EXAMPLES / example, *arguments], check=True)


def test_crop(start_server, tmp_path):
    run("crop.py", "--server", start_server().address, "--output", tmp_path / "cropped.npy")
    points = np.nan_to_num(runpy.run_path(EXAMPLES / "crop.py")["scan"](10_000_000), copy=False)
    inside = ((points[:, :3] >= [-10, -10, 0]) & (points[:, :3] < [10, 10, 3])).all(axis=1)
    assert inside.sum() > 10_000
    assert_same(np.load(tmp_path / "cropped.npy"), points[inside])


def check_pruning(start_server, folder, output):
    model = load_file(folder / "model.safetensors")
    with contextlib.closing(Relay(start_server("--import-dir", folder).address)) as relay:
        run("prune.py", "--server", relay.address, "--sparsity", "0.6", output)

    layers = [name for name, x in model.items() if x.ndim == 2 and "embeddings" not in name]
    magnitudes = np.sort(np.concatenate([abs(model[name]).ravel() for name in layers]))
    threshold = magnitudes[round(0.6 * magnitudes.size) - 1]
    pruned = load_file(output)
    assert pruned.keys() == model.keys()
    for name, x in model.items():
        assert_same(pruned[name], np.where(abs(x) <= threshold, 0, x) if name in layers else x)

    # The last calls fetch the checkpoint. Before them came the listing, and then only counts.
    assert max(call.received for call in relay.calls[1 : -len(model)]) < 300


def test_prune_a_small_model(start_server, tmp_path):
    (tmp_path / "import").mkdir()
    shapes = {"embeddings.weight": (50, 8), "a.weight": (32, 8), "a.bias": 32, "b.weight": (8, 32)}
    model = {name: noise(shape, seed=len(name) + ord(name[0])) for name, shape in shapes.items()}
    save_file(model, tmp_path / "import/model.safetensors")
    check_pruning(start_server, tmp_path / "import", tmp_path / "pruned.safetensors")


@pytest.mark.skipif(
    "TENSIFT_MINILM" not in os.environ,
    reason="set TENSIFT_MINILM to the model.safetensors of sentence-transformers/all-MiniLM-L6-v2",
)
def test_prune_minilm(start_server, tmp_path):
    (tmp_path / "import").mkdir()
    shutil.copy(os.environ["TENSIFT_MINILM"], tmp_path / "import/model.safetensors")
    check_pruning(start_server, tmp_path / "import", tmp_path / "pruned.safetensors")
