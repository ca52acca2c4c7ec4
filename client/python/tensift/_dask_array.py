"""The Dask array that keeps its filters and patches on the servers."""

import functools
import math
import operator
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import dask.array as da
import numpy as np
from dask.base import compute, tokenize
from dask.delayed import delayed

from tensift import _operations as ops
from tensift._arrays import TensorLike, to_numpy
from tensift._blocking import Tensor
from tensift._errors import DtypeError, InvalidIndexError, InvalidValueError, converting
from tensift._read_only import ReadOnlyArray, plain, read_only
from tensift._row_blocks import Rows, edges, pick_rows, split_index


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    # Inside a partial, the arguments are safe from Dask's search for keys and collections.
    return delayed(functools.partial(function, *arguments), pure=False)


def _identity(value: Any) -> Any:
    return value._origin if isinstance(value, ResidentArray) else value


class ResidentArray(ReadOnlyArray):
    """A Dask array whose row blocks are lazy tensors on the servers that hold them.

    Comparisons, `& | ^ ~`, `+ - * /`, `abs`, `astype`, `isnan`, `isfinite` and indexing run on the
    servers, and only the result's blocks are fetched. Everything else is plain Dask on fetched
    blocks. Unlike Dask's, an assignment runs at once and changes the resident blocks: each of them
    atomically, but not all as one.
    """

    # `_blocks` has one tensor for each block, then the same expression over no rows: running that
    # gives the dtype and the other axes, and shows a mistake before any block is touched.
    # Equal `_origin`s mean equal expressions. Equal `_rows` mean blocks of equal lengths.
    __slots__ = ("_blocks", "_origin", "_rows")
    _blocks: list[Tensor]
    _origin: str
    _rows: Rows

    @classmethod
    def _from_blocks(cls, blocks: list[Tensor], rows: Rows, origin: str) -> Self:
        empty = blocks[-1].numpy()
        filled = _filled(rows, len(blocks) - 1) or {0: 0}
        name, graph = _fetch_graph([blocks[i] for i in filled], empty.ndim)
        lengths = tuple(filled.values())
        array: Self = cls(graph, name, (lengths, *((n,) for n in empty.shape[1:])), empty.dtype)
        array._blocks, array._rows, array._origin = blocks, rows, origin
        return array

    def _lengths(self) -> tuple[int, ...]:
        if isinstance(self._rows, str):
            return tuple(compute(*(task(len, block)() for block in self._blocks[:-1])))
        return self._rows

    def _lines_up(self, other: Any) -> bool:
        return (
            isinstance(other, ResidentArray)
            and other._rows == self._rows
            and homes_of(other._blocks) == homes_of(self._blocks)
        )

    def _shares(self, value: TensorLike, role: str) -> list[TensorLike]:
        """What each block needs of a value that broadcasts to this array."""
        if self._lines_up(value) and value.ndim == self.ndim:
            return list(value._blocks)
        if not np.isscalar(value):
            value = to_numpy(value, role)
        if np.ndim(value) < self.ndim or len(value) == 1:
            return [value] * len(self._blocks)
        lengths = self._lengths()
        if len(value) != sum(lengths):
            raise InvalidValueError(f"{role} has {len(value)} rows, and {sum(lengths)} are needed")
        return [value[start:stop] for start, stop in edges(lengths)]

    def _elementwise(self, ufunc: str, *values: TensorLike, in_place: bool = False) -> Self | None:
        """None if the blocks of the result would need more than one server each."""
        for value in values:
            if isinstance(value, da.Array):
                if not (self._lines_up(value) and value.ndim == self.ndim):
                    return None
            elif np.ndim(value) > self.ndim or (np.ndim(value), 1) == (self.ndim, self.shape[0]):
                return None  # The rows themselves would broadcast.
        shares = zip(*(self._shares(value, "the operand") for value in values), strict=True)
        blocks = [
            block._then(ops.elementwise(ufunc, *operands, in_place=in_place))
            for block, operands in zip(self._blocks, shares, strict=True)
        ]
        return self._from_blocks(blocks, self._rows, tokenize(ufunc, *map(_identity, values)))

    def __array_ufunc__(self, numpy_ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if any(isinstance(out, ResidentArray) for out in kwargs.get("out", ())):
            return NotImplemented  # Dask would change the graph, and not the blocks.
        if method == "__call__" and not kwargs and _on_server(numpy_ufunc, inputs):
            result = self._elementwise(numpy_ufunc.__name__, *inputs)
            if result is not None:
                return result
        return plain(self).__array_ufunc__(numpy_ufunc, method, *map(plain, inputs), **kwargs)

    def astype(self, dtype: Any, **kwargs: Any) -> Any:
        """Casts on the servers."""
        if kwargs:
            return plain(self).astype(dtype, **kwargs)
        blocks = [block.astype(dtype) for block in self._blocks]
        return self._from_blocks(blocks, self._rows, tokenize(self._origin, str(dtype)))

    def count_nonzero(self) -> Any:
        """The number of non-zero elements, as a 0-d Dask array. No element is fetched."""
        counts = (task(Tensor.numpy, block.count_nonzero())() for block in self._blocks[:-1])
        return da.stack([da.from_delayed(count, (), np.int64) for count in counts]).sum()

    def _select(self, index: Any) -> "_Selection | None":
        if (parts := split_index(index, self.ndim)) is None:
            return None
        first, rest = parts
        origin = tokenize(self._origin, _identity(first), rest)
        picks: Sequence[Any]
        order = None
        if isinstance(first, slice) and first == slice(None):
            picks, rows = [first] * len(self._blocks), self._rows
        elif self._lines_up(first) and first.dtype == bool:
            picks, rows = first._blocks, first._origin
        elif isinstance(first, da.Array):
            return None
        else:
            picks, rows, order = pick_rows(first, self._lengths())
        indices = [(pick, *rest) for pick in picks]
        blocks = list(map(operator.getitem, self._blocks, indices))
        return _Selection(self._from_blocks(blocks, rows, origin), indices, order)

    def __getitem__(self, index: Any) -> Any:
        if (selection := self._select(index)) is None:
            items = index if isinstance(index, tuple) else (index,)
            return read_only(plain(self)[tuple(map(plain, items))])
        if selection.order is None:
            return selection.array
        rows = np.argsort(selection.order) if selection.order.ndim else 0
        return read_only(plain(selection.array)[rows])

    def __setitem__(self, index: Any, value: TensorLike) -> None:
        self._blocks[0]._resident_name("write to")
        items = index if isinstance(index, tuple) else (index,)
        items = tuple(item if self._lines_up(item) else _computed(item) for item in items)
        if (selection := self._select(items)) is None:
            raise InvalidIndexError(
                "an assignment across servers picks rows with one integer, slice, mask or 1-d"
                " integer array, and goes on with integers, slices, ... and None"
            )
        target, indices, order = selection
        if not (order is None and target._lines_up(value) and value.ndim == target.ndim):
            value = self._host_value(_computed(value), target.ndim, order)
        *writes, (empty, *rehearsal) = zip(
            self._blocks, indices, target._shares(value, "the value"), strict=True
        )
        empty.setitem(*rehearsal).numpy()
        # A cluster may still hold the old blocks under the old name.
        fresh = self._from_blocks(self._blocks, self._rows, self._origin)
        del self.dask
        self._name, self.dask = fresh.name, fresh.dask
        # Not on a cluster, which reruns the tasks of a lost worker and so could add twice.
        tasks = (task(Tensor.write, *writes[i])() for i in _filled(target._rows, len(writes)))
        compute(*tasks, scheduler="threads")

    def _host_value(self, value: TensorLike, ndim: int, order: Any) -> TensorLike:
        """The value with at most `ndim` axes, and its rows in the order of the picked ones."""
        if np.isscalar(value):
            return value
        with converting("value"):
            listed = isinstance(value, list | tuple)
            array = np.array(value, self.dtype) if listed else to_numpy(value, "value")
            array = array.squeeze(tuple(range(array.ndim - ndim)))
        if np.ndim(order) and array.ndim == ndim and len(array) == len(order):
            return array[order]
        return array

    def _update(self, name: str, ufunc: np.ufunc | None, other: TensorLike) -> Any:
        """The in-place form of an operator. `ufunc` is None if the servers never run it."""
        if not self._lines_up(other):
            other = _computed(other)
        result: Any = None
        if ufunc and _on_server(ufunc, (self, other)):
            result = self._elementwise(ufunc.__name__, self, other, in_place=True)
        if result is None:
            result = getattr(operator, f"__{name}__")(plain(self), plain(other))
            if not np.can_cast(result.dtype, self.dtype, "same_kind"):
                raise DtypeError(f"cannot keep a {result.dtype} result in a {self.dtype} array")
            result = result.astype(self.dtype)
        if self._blocks[0].name is None:
            return result
        self[:] = result
        return self


class _Selection(NamedTuple):
    array: ResidentArray
    indices: list[tuple[Any, ...]]  # For each block.
    order: Any  # As from `pick_rows`.


def _on_server(ufunc: np.ufunc, operands: Sequence[Any]) -> bool:
    kinds = {
        (x if isinstance(x, da.Array) else to_numpy(x, "operand")).dtype.kind for x in operands
    }
    if ufunc.__name__ in ops.BITWISE:
        return kinds == {"b"}
    return ufunc.__name__ in ops.UFUNCS and not (ufunc.__name__ in ops.ARITHMETIC and "c" in kinds)


def _add_operators() -> None:
    """Routes the operators through NumPy's ufuncs, and so to `__array_ufunc__`."""

    def define(name: str, method: Callable[..., Any]) -> None:
        setattr(ResidentArray, f"__{name}__", method)

    def forward(ufunc: np.ufunc) -> Callable[..., Any]:
        return lambda *operands: ufunc(*operands)

    def in_place(name: str, ufunc: np.ufunc | None) -> Callable[..., Any]:
        return lambda self, other: self._update(name, ufunc, other)

    ufunc: np.ufunc
    unary = {"neg": np.negative, "abs": np.absolute, "invert": np.invert}
    order = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
    arithmetic = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide}
    bitwise = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    for name, ufunc in {**unary, **order, "eq": np.equal, "ne": np.not_equal}.items():
        define(name, forward(ufunc))
    for name, ufunc in {**arithmetic, **bitwise}.items():
        define(name, forward(ufunc))
        define(f"r{name}", lambda self, other, ufunc=ufunc: ufunc(other, self))
        define(f"i{name}", in_place(name, ufunc))
    for name in ("pow", "floordiv", "mod", "lshift", "rshift", "matmul"):
        define(f"i{name}", in_place(name, None))


_add_operators()


def _filled(rows: Rows, count: int) -> dict[int, float]:
    """The lengths of the blocks that may have rows, by position. Dask's NaN means unknown."""
    lengths = [math.nan] * count if isinstance(rows, str) else rows
    return {i: length for i, length in enumerate(lengths) if length != 0}


def _fetch_graph(blocks: list[Tensor], ndim: int) -> tuple[str, dict[Any, Any]]:
    name = f"tensift-{uuid.uuid4().hex}"
    fetches = (functools.partial(Tensor.numpy, block) for block in blocks)
    return name, {(name, i, *[0] * (ndim - 1)): (fetch,) for i, fetch in enumerate(fetches)}


def _computed(value: Any) -> Any:
    return value.compute() if isinstance(value, da.Array) else value


def homes_of(blocks: list[Tensor]) -> list[Any]:
    return [block._session.store for block in blocks]
