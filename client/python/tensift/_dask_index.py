"""Indexing a Dask array on fetched blocks, with NumPy's results where Dask's own differ."""

import math
import operator
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

from tensift._errors import InvalidIndexError
from tensift._row_blocks import is_basic


def computed(value: Any) -> Any:
    return value.compute() if isinstance(value, da.Array) else value


def index_fetched(array: da.Array, items: tuple[Any, ...]) -> da.Array:
    """`array[items]`, for items that `as_items` gave."""
    if (
        len(items) == 1
        and isinstance(mask := items[0], da.Array)
        and mask.dtype == bool
        and mask.ndim in (1, array.ndim)
    ):
        return array[mask]  # type: ignore[no-any-return]
    items = tuple(map(computed, items))
    if any(map(math.isnan, array.shape)):
        array = da.Array(array.dask, array.name, array.chunks, array.dtype).compute_chunk_sizes()
    try:
        shape = np.empty(array.shape, "V0")[items].shape  # Its elements take no memory.
    except IndexError as error:
        raise InvalidIndexError(str(error)) from None
    others = [item for item in items if not isinstance(item, slice) and item is not Ellipsis]
    one_list = len(others) == 1 and np.ndim(others[0]) == 1
    if not (one_list or all(map(is_basic, items))) or 0 in shape:
        part = delayed(operator.getitem)(array, delayed(items, traverse=False))
        return da.from_delayed(part, shape, array.dtype)  # type: ignore[no-any-return]
    return array[_in_range(items, array.shape)]  # type: ignore[no-any-return]


def _in_range(items: tuple[Any, ...], shape: tuple[Any, ...]) -> tuple[Any, ...]:
    """Spells each slice with bounds inside its axis, since Dask misreads some that lie outside."""
    skipped = len(shape) - sum(item is not None and item is not Ellipsis for item in items)
    spelled, axis = [], 0
    for item in items:
        if isinstance(item, slice):
            part = range(shape[axis])[item]
            step = part.step if len(part) > 1 else 1
            spelled.append(
                slice(
                    part[0], part[-1] + 1 if step > 0 else part[-1] - 1 if part[-1] else None, step
                )
            )
        else:
            spelled.append(item)
        axis += skipped if item is Ellipsis else item is not None
    return tuple(spelled)
