"""The Dask array that keeps its filters and patches on the servers."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import dask.array as da
import numpy as np
from dask.base import tokenize

from tensift._arrays import TensorLike, to_numpy
from tensift._dask_blocks import homes_of, run_all
from tensift._dask_element import Element
from tensift._dask_functions import ArrayFunctions, identity
from tensift._dask_index import computed, index_fetched
from tensift._dask_operators import on_server, with_operators
from tensift._dask_spread import filled
from tensift._errors import DtypeError, InvalidIndexError, converting
from tensift._read_only import like_numpy, plain
from tensift._row_blocks import (
    as_items,
    is_basic,
    is_integer,
    locate_row,
    pick_rows,
    split_index,
)


@with_operators
class ResidentArray(ArrayFunctions):
    """A Dask array whose row blocks are lazy tensors on the servers that hold them.

    Operators, elementwise functions, `where`, reductions and indexing run on the servers, and only
    the result's blocks are fetched. Everything else is plain Dask on fetched
    blocks. Unlike Dask's, an assignment to what `put` or `open` gave runs at once and changes the
    resident blocks: each of them atomically, but not all as one. What the calling thread has made
    from the array until then keeps its value.
    """

    __slots__ = ()

    def _items(self, index: Any, writing: bool) -> tuple[Any, ...]:
        """Fetches each Dask array in the index, but for a mask of rows that can stay lazy."""
        items = as_items(index)
        if items and isinstance(first := items[0], da.Array) and first.dtype == bool:
            on_servers = self._lines_up(first) and all(map(is_basic, items[1:]))
            if on_servers or (len(items) == 1 and not writing):
                return items
        return tuple(map(computed, items))

    def _select(self, first: Any, rest: tuple[Any, ...]) -> "_Selection":
        picks: Sequence[Any]
        order = None
        if isinstance(first, slice) and first == slice(None):
            picks, rows = [first] * len(self._blocks), self._rows
        elif isinstance(first, ResidentArray):
            picks, rows = first._blocks, first._origin
        else:
            picks, rows, order = pick_rows(first, self._lengths())
        indices = [(pick, *rest) for pick in picks]
        blocks = list(map(operator.getitem, self._blocks, indices))
        origin = tokenize(self._origin, identity(first), rest)
        return _Selection(self._from_blocks(blocks, rows, origin), indices, order)

    def _row(self, row: int, rest: tuple[Any, ...]) -> Any:
        """What an index gives that starts with an integer. It lies in one block."""
        at, row = locate_row(row, self._lengths())
        block = self._blocks[at][row, *rest]
        dtype, shape = block._header()
        if not shape:
            return Element.of(block, dtype)
        origin = tokenize(self._origin, at, row, rest)
        return self._from_parts([block], np.empty((0, *shape[1:]), dtype), shape[:1], origin)

    def __getitem__(self, index: Any) -> Any:
        items = self._items(index, writing=False)
        parts = split_index(items, self.ndim)
        if parts is None or (isinstance(parts[0], da.Array) and not self._lines_up(parts[0])):
            return like_numpy(self._fetch_and_index(items), items)
        if is_integer(parts[0]):
            return self._row(*parts)
        array, _, order = self._select(*parts)
        if order is None:
            return array
        back = slice(None, None, -1) if isinstance(parts[0], slice) else np.argsort(order)
        return like_numpy(index_fetched(plain(array), (back,)), items)

    def _fetch_and_index(self, items: tuple[Any, ...]) -> da.Array:
        """Where arrays pick the rows, it fetches only those."""
        if not isinstance(first := items[0], np.ndarray) or first.ndim == 0:
            return index_fetched(plain(self), tuple(map(plain, items)))
        if first.dtype == bool:
            np.empty((sum(self._lengths()), *self.shape[1:]), "V0")[first]  # Checks its shape.
        first, *more = first.nonzero() if first.dtype == bool else (first,)
        rows, places = np.unique(first, return_inverse=True)
        return index_fetched(plain(self[rows]), (places.reshape(first.shape), *more, *items[1:]))

    def __setitem__(self, index: Any, value: TensorLike) -> None:
        self._blocks[0]._refuse_if_view()
        self._assign(index, value)

    def _assign(self, index: Any, value: TensorLike) -> None:
        if (parts := split_index(self._items(index, writing=True), self.ndim)) is None:
            raise InvalidIndexError(
                "an assignment across servers picks rows with an integer, and goes on with any"
                " index; or with a slice, and goes on with arrays that stand together; or with a"
                " mask or a 1-d integer array, and goes on with integers, slices, ... and None."
                " For d[np.where(mask)], write d[mask]"
            )
        shares = (self._row_share if is_integer(parts[0]) else self._block_shares)(*parts, value)
        if self._is_handle:
            # The writes are made here, since they keep this thread's expressions. They do not run
            # on a cluster, which reruns the tasks of a lost worker and so could add twice.
            blocks = self._blocks
            run_all(
                [
                    functools.partial(blocks[at]._run, blocks[at]._assignment(*share))
                    for at, share in shares.items()
                ]
            )
            return
        changed = {at: self._blocks[at].setitem(*share) for at, share in shares.items()}
        run_all([block._check for block in changed.values()])  # Shows any mistake.
        self._become([changed.get(at, block) for at, block in enumerate(self._blocks)])

    def _row_share(self, row: int, rest: tuple[Any, ...], value: TensorLike) -> "_Shares":
        at, row = locate_row(row, self._lengths())
        parts = value._blocks[:-1] if isinstance(value, ResidentArray) else []
        parts = [value._block] if isinstance(value, Element) else parts
        beside = homes_of(parts) == homes_of([self._blocks[at]])
        return {at: ((row, *rest), parts[0] if beside else computed(value))}

    def _block_shares(self, first: Any, rest: tuple[Any, ...], value: TensorLike) -> "_Shares":
        target, indices, order = self._select(first, rest)
        if not (order is None and target._lines_up(value) and value.ndim == target.ndim):
            value = self._host_value(computed(value), target.ndim, order)
        shares = list(zip(indices, target._shares(value, "the value"), strict=True))
        self._blocks[-1].setitem(*shares[-1]).numpy()
        return {at: shares[at] for at in filled(target._rows, len(shares) - 1)}

    def _host_value(self, value: TensorLike, ndim: int, order: Any) -> TensorLike:
        """The value with at most `ndim` axes, and its rows in the order of the picked ones."""
        if np.isscalar(value):
            return value
        with converting("value"):
            listed = isinstance(value, list | tuple)
            array = np.array(value, self.dtype) if listed else to_numpy(value, "value")
            array = array.squeeze(tuple(range(array.ndim - ndim)))
        if order is not None and array.ndim == ndim and len(array) == len(order):
            return array[order]
        return array

    def _update(self, name: str, ufunc: np.ufunc | None, other: TensorLike) -> Any:
        """The in-place form of an operator. `ufunc` is None if the servers never run it."""
        if not self._lines_up(other):
            other = computed(other)
        result: Any = None
        if ufunc and on_server(ufunc, (self, other)):
            result = self._elementwise(ufunc.__name__, self, other, in_place=True)
        if result is None:
            result = getattr(operator, f"__{name}__")(plain(self), plain(other))
            if not np.can_cast(result.dtype, self.dtype, "same_kind"):
                raise DtypeError(f"cannot keep a {result.dtype} result in a {self.dtype} array")
            result = result.astype(self.dtype)
        if not self._is_handle and isinstance(result, ResidentArray):
            self._become(result._blocks)
        else:
            self._assign(slice(None), result)
        return self


# By the position of each block that an assignment reaches: its index and its value there.
_Shares: TypeAlias = dict[int, tuple[tuple[Any, ...], TensorLike]]


class _Selection(NamedTuple):
    array: ResidentArray
    indices: list[tuple[Any, ...]]  # For each block.
    order: Any  # As from `pick_rows`.
