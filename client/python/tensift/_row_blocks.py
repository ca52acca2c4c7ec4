"""How an index falls on an array that is cut into blocks of rows.

Each list here has an entry for each block, then one for a block of no rows.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tensift._arrays import to_numpy
from tensift._errors import InvalidIndexError, converting

# The length of each block or, where a mask decides that, a token for the mask.
Rows: TypeAlias = tuple[int, ...] | str


class Picked(NamedTuple):
    """Some rows. The blocks give them in ascending order.

    Attributes:
        picks: Each block's own first index item.
        order: For an integer array, the places in it of the rows as the blocks give them; 0-d for
            a lone integer. None if the index has that order.
    """

    picks: Sequence[Any]
    rows: Rows
    order: NDArray[np.intp] | None


def edges(lengths: Sequence[int]) -> list[tuple[int, int]]:
    return list(itertools.pairwise(itertools.accumulate((0, *lengths, 0))))


def _is_integer(item: Any) -> bool:
    return isinstance(item, int | np.integer) and not isinstance(item, bool)


def _is_basic(item: Any) -> bool:
    return item is None or item is Ellipsis or isinstance(item, slice) or _is_integer(item)


def split_index(index: Any, ndim: int) -> tuple[Any, tuple[Any, ...]] | None:
    """The item that picks rows, and the rest. None unless the rows stay the result's first axis."""
    first, *rest = (index if isinstance(index, tuple) else (index,)) or (Ellipsis,)
    if first is Ellipsis and sum(item is not None for item in rest) < ndim:
        first, rest = slice(None), [Ellipsis, *rest]
    if first is None or first is Ellipsis or isinstance(first, bool | np.bool_):
        return None
    if not (_is_basic(first) or hasattr(first, "dask")):
        first = to_numpy(first, "index")
        if first.ndim == 0 or (first.ndim > 1 and first.dtype != bool):
            return None
    if all(map(_is_basic, rest)):
        return first, tuple(rest)
    # One list of columns among slices stays in its place, and so the rows stay first.
    columns = [item for item in rest if item is not Ellipsis and not isinstance(item, slice)]
    forward = isinstance(first, slice) and (first.step or 1) > 0
    if forward and len(columns) == 1 and isinstance(columns[0], list | np.ndarray):
        return (first, tuple(rest)) if np.ndim(columns[0]) == 1 else None
    return None


def pick_rows(item: Any, lengths: Sequence[int]) -> Picked:
    total = sum(lengths)
    if isinstance(item, slice):
        with converting("slice"):
            rows = range(total)[item]
        if rows.step > 0:
            return _pick_range(rows, lengths)
        item = np.arange(rows.start, rows.stop, rows.step)
    item = np.asarray(item)
    if item.dtype != bool:
        return _pick_listed(item, lengths)
    if len(item) != total:
        raise InvalidIndexError(f"the mask has {len(item)} rows, and the array has {total}")
    masks = [item[start:stop] for start, stop in edges(lengths)]
    return Picked(masks, tuple(int(np.count_nonzero(mask)) for mask in masks[:-1]), None)


def _pick_range(rows: range, lengths: Sequence[int]) -> Picked:
    def below(edge: int) -> int:
        return len(range(rows.start, edge, rows.step))

    inside = [(start, rows[below(start) : below(stop)]) for start, stop in edges(lengths)]
    picks = [
        slice(part[0] - start, part[-1] - start + 1, part.step) if part else slice(0)
        for start, part in inside
    ]
    return Picked(picks, tuple(len(part) for _, part in inside[:-1]), None)


def _pick_listed(rows: NDArray[Any], lengths: Sequence[int]) -> Picked:
    total = sum(lengths)
    if rows.size and rows.dtype.kind not in "iu":
        raise InvalidIndexError(f"rows are picked by integers or bools, not by {rows.dtype}")
    if (outside := rows[(rows < -total) | (rows >= total)]).size:
        raise InvalidIndexError(f"index {outside[0]} is out of range for axis 0 of size {total}")
    positions = rows.astype(np.int64).reshape(-1) % max(1, total)
    order = np.argsort(positions, kind="stable")  # So that the last duplicate still wins.
    positions = positions[order]
    picks = [
        positions[slice(*np.searchsorted(positions, (start, stop)))] - start
        for start, stop in edges(lengths)
    ]
    return Picked(picks, tuple(map(len, picks[:-1])), order.reshape(rows.shape))
