"""A point cloud and some questions about it, which tensift's lazy tensors spell as NumPy does."""

import numpy as np

ROWS = 2**23
LOW, HIGH = 0.4, 0.6  # The box, along each of three axes.
CENTRE, SQUARED_RADIUS = 0.5, 0.01  # The ball.


def points():
    return np.random.default_rng(0).random((ROWS, 4), np.float32)


def in_layout(table, layout):
    """A list of arrays: the table itself for "rows", or its four "columns", each contiguous."""
    return [table] if layout == "rows" else list(table.T.copy())


def coordinates(tensors):
    return [tensors[0][:, axis] for axis in range(3)] if len(tensors) == 1 else tensors[:3]


def box(tensors):
    """The points inside the box, in the layout that they have."""
    x, y, z = coordinates(tensors)
    inside = (x > LOW) & (x < HIGH) & (y > LOW) & (y < HIGH) & (z > LOW) & (z < HIGH)
    return [tensor[inside] for tensor in tensors]


def ball(tensors):
    """The number of points inside the ball, as the one result."""
    dx, dy, dz = (coordinate - CENTRE for coordinate in coordinates(tensors))
    return [np.count_nonzero(dx * dx + dy * dy + dz * dz < SQUARED_RADIUS)]


def masked_mean(tensors):
    """The mean of the last column, where the third passes 0.5."""
    if len(tensors) == 1:
        return [tensors[0][tensors[0][:, 2] > CENTRE, 3].mean()]
    return [tensors[3][tensors[2] > CENTRE].mean()]


QUESTIONS = {"box": box, "ball": ball}


def check(results, expected):
    for result, array in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, array)
