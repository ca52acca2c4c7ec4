"""Prunes a transformer's weights by magnitude and saves them as float8, all on the server.

hf download sentence-transformers/all-MiniLM-L6-v2 model.safetensors --local-dir minilm
./dev serve --import-dir minilm &
./dev exec python client/examples/python/prune.py --sparsity 0.5 pruned.safetensors
"""

import argparse
from typing import Any

import ml_dtypes
import numpy as np

import tensift

FLOAT8 = ml_dtypes.float8_e4m3fn


def pruned(weight: Any, threshold: Any, least: int) -> Any:
    """Zero up to the threshold, but each row keeps its `least` largest, so no neuron falls silent."""
    size = abs(weight)
    return np.where((size > threshold) | (size >= size.topk(least).values[:, -1:]), weight, 0)


def prune(client: tensift.Client, model: str, sparsity: float, least: int) -> dict[str, Any]:
    """Every tensor by name. A layer's matrix is float8, and NAME_scale is what to multiply it by."""
    members = {found.name.removeprefix(f"{model}/"): found for found in client.list(f"{model}/")}
    tensors: dict[str, Any] = {name: client.resident(found.name) for name, found in members.items()}
    layers = [n for n, found in members.items() if len(found.shape) == 2 and "embeddings" not in n]
    if not layers:
        raise SystemExit(f"the server has no matrices under {model}/; start it with --import-dir")

    sizes = np.concatenate([abs(tensors[name]) for name in layers], axis=None)
    threshold = np.quantile(sizes, sparsity, method="lower")
    for name in layers:
        weight = tensors[name]
        scale = abs(weight).max() / float(ml_dtypes.finfo(FLOAT8).max)
        tensors[name] = (pruned(weight, threshold, least) / scale).astype(FLOAT8)
        tensors[f"{name}_scale"] = scale
    return tensors


def main() -> None:
    parser = argparse.ArgumentParser(description="Prune a model that a tensift server holds.")
    parser.add_argument("output", help="the safetensors file to write")
    parser.add_argument("--server", default="localhost:50051")
    parser.add_argument(
        "--model", default="model", help="the imported file's name, less its suffix"
    )
    parser.add_argument("--sparsity", type=float, default=0.5, help="the share to zero, 0 to 1")
    parser.add_argument("--least", type=int, default=2, help="the weights that each row keeps")
    arguments = parser.parse_args()
    if not 0 <= arguments.sparsity <= 1:
        parser.error(f"--sparsity is {arguments.sparsity}, and must be from 0 to 1")

    with tensift.Client(arguments.server) as client:
        tensors = prune(client, arguments.model, arguments.sparsity, arguments.least)
        prefix = f"{arguments.model}-pruned/"
        client.execute(put={prefix + name: tensor for name, tensor in tensors.items()})
        saved = client.export_file(arguments.output, prefix, metadata={"format": "pt"})
    print(f"wrote {len(saved)} tensors, of {sum(found.size_bytes for found in saved):,} bytes")


if __name__ == "__main__":
    main()
