"""Grows a point cloud scan by scan, and asks it questions of which only the answers travel.

./dev serve &
./dev exec python client/examples/python/survey.py --output answers.npz
"""

import argparse
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tensift

CLASSES = GROUND, VEGETATION, BUILDING, NOISE = range(4)
SITE = (100, 100, 40)  # Its size along x, y and z, in metres.
VOXEL = 10
MAST = np.array([50, 50, 12], np.float32)


def scan(number: int, size: int) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
    """Made-up points, and the class that the scanner gave each."""
    random = np.random.default_rng(number)
    points = random.random((size, 3), np.float32) * np.array(SITE, np.float32)
    points[:, 2] *= random.random(size, np.float32) ** 2
    return points, random.integers(VEGETATION, NOISE, size, np.uint8)


def relabel(points: Any, labels: Any) -> None:
    height = points[:, 2]
    labels[height < 0.3] = GROUND
    labels[height > np.quantile(height, 0.999)] = NOISE


def questions(points: Any, labels: Any) -> dict[str, Any]:
    distance = np.linalg.norm(points - MAST, axis=1)
    nearest = distance.topk(100, largest=False).indices
    grid = [size // VOXEL for size in SITE]
    cell = (points // VOXEL).astype(np.int32)
    voxel = (cell[:, 0] * grid[1] + cell[:, 1]) * grid[2] + cell[:, 2]
    return {
        "mean_height": np.bincount(labels, points[:, 2]) / np.bincount(labels),
        "nearest": points[nearest],
        "voxel_counts": np.bincount(voxel, minlength=int(np.prod(grid))).reshape(grid),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Grow a point cloud, and summarise it.")
    parser.add_argument("--server", default="localhost:50051")
    parser.add_argument("--scans", type=int, default=8)
    parser.add_argument("--points", type=int, default=500_000, help="in each scan")
    parser.add_argument("--output", help="a .npz file for the answers")
    arguments = parser.parse_args()

    with tensift.Client(arguments.server) as client:
        points = client.put("survey/points", np.empty((0, 3), np.float32))
        labels = client.put("survey/labels", np.empty(0, np.uint8))
        for number in range(arguments.scans):
            rows, classes = scan(number, arguments.points)
            client.execute(append={"survey/points": rows, "survey/labels": classes})
        relabel(points, labels)
        asked = questions(points, labels)
        answers = dict(zip(asked, client.execute(*asked.values()).outputs, strict=True))

    print("mean height by class:", answers["mean_height"].round(2))
    print("points in the fullest voxel:", answers["voxel_counts"].max())
    if arguments.output:
        np.savez(arguments.output, **answers)


if __name__ == "__main__":
    main()
