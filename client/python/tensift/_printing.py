"""A lazy tensor as NumPy prints it, from only the elements that are shown."""

import math
from typing import Any

import numpy as np


def to_text(tensor: Any) -> str:
    options, shape = np.get_printoptions(), tensor.shape
    if not shape or math.prod(shape) <= options["threshold"]:
        return str(tensor.numpy())
    # With no edges NumPy still shows each axis's last element.
    edge = options["edgeitems"]
    ends = np.r_[:edge, -max(edge, 1) : 0]
    long = [size > 2 * edge for size in shape]
    shown = tensor[
        np.ix_(*(ends if cut else range(size) for size, cut in zip(shape, long, strict=True)))
    ].numpy()
    # NumPy abridges only an axis that has something between its edges.
    for axis in np.flatnonzero(long):
        shown = np.insert(shown, edge, shown.take(0, axis), axis)
    return np.array2string(shown, separator=" ", threshold=0)
