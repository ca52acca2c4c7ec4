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
from tensift._operands import as_tuple

# The length of each block or, where a mask decides that, a token for the mask.
Rows: TypeAlias = tuple[int, ...] | str


class Picked(NamedTuple):
    """Some rows. The blocks give them in ascending order.

    Attributes:
        picks: Each block's own first index item.
        order: For an integer array, the places in it of the rows as the blocks give them. None
            if the index has that order.
    """

    picks: Sequence[Any]
    rows: Rows
    order: NDArray[np.intp] | None


def edges(lengths: Sequence[int]) -> list[tuple[int, int]]:
    return list(itertools.pairwise(itertools.accumulate((0, *lengths, 0))))


def is_integer(item: Any) -> bool:
    return isinstance(item, int) and not isinstance(item, bool)


def is_basic(item: Any) -> bool:
    return item is None or item is Ellipsis or isinstance(item, slice) or is_integer(item)


def as_items(index: Any) -> tuple[Any, ...]:
    """The index's items, each as a Python object if it is basic, and otherwise as an array."""
    return tuple(map(_as_item, as_tuple(index)))


def _as_item(item: Any) -> Any:
    if is_basic(item) or (hasattr(item, "dask") and item.ndim):
        return item
    array = to_numpy(item, "index")
    if array.size == 0 and isinstance(item, list | tuple):
        array = array.astype(np.intp)
    return int(array) if array.ndim == 0 and array.dtype.kind in "iu" else array


def _axes_taken(item: Any) -> int:
    if item is None or item is Ellipsis:
        return 0
    return 1 if is_basic(item) or item.dtype != bool else int(item.ndim)


def split_index(items: tuple[Any, ...], ndim: int) -> tuple[Any, tuple[Any, ...]] | None:
    """The item that picks rows, and the rest. None unless the result has the rows first, or one."""
    first, *rest = items or (Ellipsis,)
    if first is Ellipsis and not any(item is Ellipsis for item in rest):
        if sum(map(_axes_taken, rest)) >= ndim:
            return split_index(tuple(rest), ndim)
        first, rest = slice(None), [Ellipsis, *rest]
    if _axes_taken(first) == 0 or not (is_basic(first) or first.ndim == 1 or first.dtype == bool):
        return None
    if is_integer(first) or all(map(is_basic, rest)):
        return first, tuple(rest)
    # Arrays and integers that stand together keep their place. Apart, they would go first.
    picking = [at for at, item in enumerate(rest) if is_integer(item) or not is_basic(item)]
    together = picking[-1] - picking[0] == len(picking) - 1
    return (first, tuple(rest)) if together and isinstance(first, slice) else None


def pick_rows(item: Any, lengths: Sequence[int]) -> Picked:
    total = sum(lengths)
    if isinstance(item, slice):
        with converting("slice"):
            rows = range(total)[item]
        if rows.step > 0:
            return _pick_range(rows, lengths)
        return _pick_range(rows[::-1], lengths)._replace(order=np.arange(len(rows))[::-1])
    if item.dtype != bool:
        return _pick_listed(item, lengths)
    if len(item) != total:
        raise InvalidIndexError(f"the mask has {len(item)} rows, and the array has {total}")
    masks = [item[start:stop] for start, stop in edges(lengths)]
    return Picked(masks, tuple(int(np.count_nonzero(mask)) for mask in masks[:-1]), None)


def locate_row(row: int, lengths: Sequence[int]) -> tuple[int, int]:
    """The block that has the row, and the row's place in it."""
    if not -(total := sum(lengths)) <= row < total:
        raise _out_of_range(row, total)
    row %= total
    return next((i, row - start) for i, (start, stop) in enumerate(edges(lengths)) if row < stop)


def _out_of_range(row: int, total: int) -> InvalidIndexError:
    return InvalidIndexError(f"index {row} is out of range for axis 0 of size {total}")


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
        raise _out_of_range(outside[0], total)
    positions = rows.astype(np.int64) % max(1, total)
    order = np.argsort(positions, kind="stable")  # So that the last duplicate still wins.
    positions = positions[order]
    picks = [
        positions[slice(*np.searchsorted(positions, (start, stop)))] - start
        for start, stop in edges(lengths)
    ]
    ascending = np.array_equal(order, np.arange(len(order)))
    return Picked(picks, tuple(map(len, picks[:-1])), None if ascending else order)
