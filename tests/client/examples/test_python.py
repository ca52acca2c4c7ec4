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
import safetensors
from safetensors.numpy import load_file, save_file

from tests.arrays import FLOAT8S, assert_same, noise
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


@pytest.fixture
def run_relayed(start_server):
    """Runs an example on a new server, and returns the calls that it made."""

    def start(example, *arguments, flags=()):
        with contextlib.closing(Relay(start_server(*flags).address)) as relay:
            run(example, "--server", relay.address, *arguments)
        return relay.calls

    return start


def received_beyond(calls, answer):
    return sum(call.received for call in calls) - answer.stat().st_size


def test_survey(run_relayed, tmp_path):
    calls = run_relayed("survey.py", "--points", "200000", "--output", tmp_path / "answers.npz")
    assert received_beyond(calls, tmp_path / "answers.npz") < 10_000

    survey = runpy.run_path(EXAMPLES / "survey.py")
    scans = [survey["scan"](number, 200_000) for number in range(8)]
    points, labels = map(np.concatenate, zip(*scans, strict=True))
    survey["relabel"](points, labels)
    answers = np.load(tmp_path / "answers.npz")
    heights = [points[labels == label, 2].mean(dtype=float) for label in survey["CLASSES"]]
    np.testing.assert_allclose(answers["mean_height"], heights, rtol=1e-12)
    distance = np.linalg.norm(points - survey["MAST"], axis=1)
    assert_same(answers["nearest"], points[np.argsort(distance)[:100]])
    edges = [range(0, size + 1, 10) for size in survey["SITE"]]
    np.testing.assert_array_equal(answers["voxel_counts"], np.histogramdd(points, edges)[0])


def test_climate(run_relayed, tmp_path):
    calls = run_relayed("climate.py", "--output", tmp_path / "answers.npz")
    assert received_beyond(calls, tmp_path / "answers.npz") < 100_000

    climate = runpy.run_path(EXAMPLES / "climate.py")
    answers = np.load(tmp_path / "answers.npz")
    for name, expected in climate["analyse"](*climate["observations"]()).items():
        np.testing.assert_allclose(answers[name], expected.values, atol=1e-4, strict=True)


def check_pruning(run_relayed, folder, output):
    calls = run_relayed("prune.py", "--sparsity", "0.6", output, flags=["--import-dir", folder])
    assert received_beyond(calls, output) < 100_000

    model = load_file(folder / "model.safetensors")
    layers = [name for name, x in model.items() if x.ndim == 2 and "embeddings" not in name]
    sizes = np.sort(np.concatenate([abs(model[name]).ravel() for name in layers]))
    threshold = sizes[int(0.6 * (sizes.size - 1))]
    for name in layers:
        size = abs(weight := model[name])
        kept = (size > threshold) | (size >= np.sort(size)[:, -2:-1])
        scale = model[f"{name}_scale"] = np.asarray(size.max() / 448)
        model[name] = (np.where(kept, weight, 0) / scale).astype(FLOAT8S[0])
    saved = dict(safetensors.deserialize(output.read_bytes()))
    assert saved.keys() == model.keys()
    for name, x in model.items():
        assert (tuple(saved[name]["shape"]), saved[name]["data"]) == (x.shape, x.tobytes())
    assert {saved[name]["dtype"] for name in layers} == {"F8_E4M3"}


def test_prune_a_small_model(run_relayed, tmp_path):
    (tmp_path / "import").mkdir()
    shapes = {"embeddings.weight": (50, 8), "a.weight": (32, 8), "a.bias": 32, "b.weight": (8, 32)}
    shapes |= {f"layer{number}.weight": (4, 6) for number in range(100)}  # All in one request.
    model = {name: noise(shape, seed=i) for i, (name, shape) in enumerate(shapes.items())}
    save_file(model, tmp_path / "import/model.safetensors")
    check_pruning(run_relayed, tmp_path / "import", tmp_path / "pruned.safetensors")


@pytest.mark.skipif(
    "TENSIFT_MINILM" not in os.environ,
    reason="set TENSIFT_MINILM to the model.safetensors of sentence-transformers/all-MiniLM-L6-v2",
)
def test_prune_minilm(run_relayed, tmp_path):
    (tmp_path / "import").mkdir()
    shutil.copy(os.environ["TENSIFT_MINILM"], tmp_path / "import/model.safetensors")
    check_pruning(run_relayed, tmp_path / "import", tmp_path / "pruned.safetensors")
