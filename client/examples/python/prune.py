"""Prunes a transformer's weights by magnitude, and fetches none until it writes the checkpoint.

hf download sentence-transformers/all-MiniLM-L6-v2 model.safetensors --local-dir minilm
./dev serve --import-dir minilm &
./dev exec python client/examples/python/prune.py --sparsity 0.5 pruned.safetensors
"""

import argparse
import bisect
import math

import numpy as np
from safetensors.numpy import save_file

import tensift


def smallest_threshold(weights: list[tensift.Tensor], count: int) -> np.float32:
    """The least magnitude that `count` of the weights do not exceed. Only counts are fetched."""

    def magnitude(bits: int) -> np.float32:
        return np.uint32(bits).view(np.float32)

    def at_most(bits: int) -> int:
        return sum(int((abs(weight) <= magnitude(bits)).count_nonzero()) for weight in weights)

    # Positive floats are in the order of their bits, so 31 halvings find the exact value.
    infinity = int(np.float32(np.inf).view(np.uint32))
    return magnitude(bisect.bisect_left(range(infinity), count, key=at_most))


def prune(client: tensift.Client, model: str, sparsity: float) -> dict[str, tensift.Tensor]:
    """Every tensor of the model by name, with the layers' matrices pruned to one threshold."""
    members = {found.name.removeprefix(f"{model}/"): found for found in client.list(f"{model}/")}
    tensors = {name: client.resident(found.name) for name, found in members.items()}
    layers = [n for n, found in members.items() if len(found.shape) == 2 and "embeddings" not in n]
    if not layers:
        raise SystemExit(f"the server has no matrices under {model}/; start it with --import-dir")

    total = sum(math.prod(members[name].shape) for name in layers)
    threshold = smallest_threshold([tensors[name] for name in layers], round(sparsity * total))
    for name in layers:
        tensors[name] = tensors[name].masked_fill(abs(tensors[name]) <= threshold, 0)

    kept = sum(int(tensors[name].count_nonzero()) for name in layers)
    print(f"zeroed {total - kept:,} of {total:,} weights, those of magnitude {threshold:g} or less")
    return tensors


def main() -> None:
    parser = argparse.ArgumentParser(description="Prune a model that a tensift server holds.")
    parser.add_argument("output", help="the safetensors file to write")
    parser.add_argument("--server", default="localhost:50051")
    parser.add_argument(
        "--model", default="model", help="the imported file's name, less its suffix"
    )
    parser.add_argument("--sparsity", type=float, default=0.5, help="the share to zero, 0 to 1")
    arguments = parser.parse_args()
    if not 0 <= arguments.sparsity <= 1:
        parser.error(f"--sparsity is {arguments.sparsity}, and must be from 0 to 1")

    with tensift.Client(arguments.server) as client:
        tensors = prune(client, arguments.model, arguments.sparsity)
        checkpoint = {name: tensor.numpy() for name, tensor in tensors.items()}
    save_file(checkpoint, arguments.output, metadata={"format": "pt"})


if __name__ == "__main__":
    main()
