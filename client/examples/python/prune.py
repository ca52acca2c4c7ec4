"""Prunes a transformer's weights by magnitude and casts them to float8, in one request.

hf download sentence-transformers/all-MiniLM-L6-v2 model.safetensors --local-dir minilm
./dev serve --import-dir minilm &
./dev exec python client/examples/python/prune.py --sparsity 0.5 pruned.safetensors
"""

import argparse
from typing import Any

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

import tensift

FLOAT8, LARGEST_FLOAT8 = ml_dtypes.float8_e4m3fn, 448


def pruned(weight: Any, threshold: Any, least: int) -> Any:
    """Zero up to the threshold, but each row keeps its `least` largest: no neuron falls silent."""
    size = abs(weight)
    return np.where((size > threshold) | (size >= size.topk(least).values[:, -1:]), weight, 0)


def prune(client: tensift.Client, model: str, sparsity: float, least: int) -> dict[str, Any]:
    """Every tensor by name. A layer's matrix is float8, to be multiplied by its NAME_scale."""
    members = {found.name.removeprefix(f"{model}/"): found for found in client.list(f"{model}/")}
    tensors: dict[str, Any] = {name: client.resident(found.name) for name, found in members.items()}
    layers = [n for n, found in members.items() if len(found.shape) == 2 and "embeddings" not in n]
    if not layers:
        raise SystemExit(f"the server has no matrices under {model}/; start it with --import-dir")

    sizes = np.concatenate([abs(tensors[name]) for name in layers], axis=None)
    threshold = np.quantile(sizes, sparsity, method="lower")
    for name in layers:
        weight = tensors[name]
        scale = abs(weight).max() / LARGEST_FLOAT8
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
        checkpoint = dict(zip(tensors, client.execute(*tensors.values()).outputs, strict=True))
    save_file(checkpoint, arguments.output, metadata={"format": "pt"})
    print(
        f"wrote {len(checkpoint)} tensors, of {sum(x.nbytes for x in checkpoint.values()):,} bytes"
    )


if __name__ == "__main__":
    main()
