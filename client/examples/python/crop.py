"""Crops a point cloud that stays on the server: only the box and the points inside it travel.

./dev serve &
./dev exec python client/examples/python/crop.py
"""

import argparse
import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import tensift


def scan(count: int) -> NDArray[np.float32]:
    """Rows of x, y and z in metres, and an intensity. One return in a thousand is missing."""
    points = np.random.default_rng(0).random((count, 4), np.float32)
    points[:, :3] = points[:, :3] * [200, 200, 20] - [100, 100, 2]
    points[::1000, 3] = np.nan
    return points


def inside(points: tensift.Tensor, low: Sequence[float], high: Sequence[float]) -> tensift.Tensor:
    """A lazy mask of the rows in a box. Building it sends nothing."""
    x, y, z = ((points[:, i] >= low[i]) & (points[:, i] < high[i]) for i in range(3))
    return x & y & z


def main() -> None:
    parser = argparse.ArgumentParser(description="Crop a point cloud on a tensift server.")
    parser.add_argument("--server", default="localhost:50051")
    parser.add_argument("--points", type=int, default=10_000_000)
    parser.add_argument("--output", help="a .npy file for the cropped points")
    arguments = parser.parse_args()

    with tensift.Client(arguments.server) as client:
        cloud = client.put("cloud", scan(arguments.points), ttl=600)
        cloud[cloud[:, 3].isnan(), 3] = 0  # Patched in place, on the server.

        start = time.perf_counter()
        cropped = cloud[inside(cloud, low=(-10, -10, 0), high=(10, 10, 3))].numpy()
        elapsed = time.perf_counter() - start

    print(f"{len(cropped):,} of {arguments.points:,} points, in {elapsed * 1000:.0f} ms")
    if arguments.output:
        np.save(arguments.output, cropped)


if __name__ == "__main__":
    main()
