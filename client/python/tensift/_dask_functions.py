"""NumPy's functions on a Dask array, where each block's server can do its share."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import dask.array as da
import numpy as np
from dask.base import tokenize

from tensift import _operations as ops
from tensift._arrays import TensorLike, is_plain, to_numpy
from tensift._blocking import Tensor
from tensift._dask_blocks import homes_of, task
from tensift._dask_index import computed
from tensift._dask_operators import on_server
from tensift._dask_reductions import METHODS, NAMES, Reduction
from tensift._dask_spread import SpreadArray
from tensift._errors import DtypeError, InvalidValueError
from tensift._graph import Node
from tensift._operands import integers
from tensift._read_only import plain
from tensift._routines import ROUTINES
from tensift._row_blocks import edges

_REDUCTIONS = {getattr(np, name): name for name in NAMES} | {np.amax: "max", np.amin: "min"}
# By their parameters that broadcast against the array. Any other is the same for each block.
_ELEMENTWISE: dict[Callable[..., Any], tuple[str, ...]] = {
    np.clip: ("a", "a_min", "a_max", "min", "max"),
    np.isin: ("element",),
    np.nan_to_num: ("x", "nan", "posinf", "neginf"),
    np.round: ("a",),
}


def identity(value: Any) -> Any:
    """What stands for a value in a token."""
    return value._origin if isinstance(value, SpreadArray) else value


class ArrayFunctions(SpreadArray):
    __slots__ = ()

    def _lengths(self) -> tuple[int, ...]:
        if isinstance(self._rows, str):
            return tuple(da.compute(*(task(len, block)() for block in self._blocks[:-1])))
        return self._rows

    def _lines_up(self, other: Any) -> bool:
        return (
            isinstance(other, SpreadArray)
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

    def _is_one_row(self, value: TensorLike) -> bool:
        if not isinstance(value, da.Array) or (self._lines_up(value) and value.ndim == self.ndim):
            return False
        return bool(value.ndim < self.ndim or (value.ndim == self.ndim and value.shape[0] == 1))

    def _by_blocks(
        self, step: Callable[..., Node], values: Sequence[TensorLike], label: Any
    ) -> Self | None:
        """`step` of each block's shares. None if a block would need more than one server."""
        for value in values:
            if isinstance(value, type(self)) and value.ndim > self.ndim:
                return value._by_blocks(step, values, label)
        # Something that is the same for every row, such as a mean, is small beside the blocks.
        values = [computed(value) if self._is_one_row(value) else value for value in values]
        for value in values:
            if isinstance(value, da.Array):
                if not (self._lines_up(value) and value.ndim == self.ndim):
                    return None
            elif np.ndim(value) > self.ndim or (np.ndim(value), 1) == (self.ndim, self.shape[0]):
                return None  # The rows themselves would broadcast.
        shares = zip(*(self._shares(value, "the operand") for value in values), strict=True)
        blocks = [
            block._then(step(*operands))
            for block, operands in zip(self._blocks, shares, strict=True)
        ]
        return self._from_blocks(blocks, self._rows, tokenize(label, *map(identity, values)))

    def _elementwise(self, ufunc: str, *values: TensorLike, in_place: bool = False) -> Self | None:
        step = functools.partial(ops.elementwise, ufunc, in_place=in_place)
        return self._by_blocks(step, values, ufunc)

    def __array_ufunc__(self, numpy_ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method == "at":
            raise DtypeError(
                "ufunc.at does not work across servers; assign, as in d[rows] += values"
            )
        if any(isinstance(out, SpreadArray) for out in kwargs.get("out", ())):
            return NotImplemented  # Dask would change the graph, and not the blocks.
        if method == "__call__" and not kwargs and on_server(numpy_ufunc, inputs):
            result = self._elementwise(numpy_ufunc.__name__, *inputs)
            if result is not None:
                return result
        return plain(self).__array_ufunc__(numpy_ufunc, method, *map(plain, inputs), **kwargs)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = self._on_servers(func, args, kwargs)
        return super().__array_function__(func, types, args, kwargs) if result is None else result

    def _on_servers(self, func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """None if it is for Dask to do, on fetched blocks."""
        if func is np.where:
            is_taken = len(args) == 3 and all(map(_is_operand, args))
            return self._by_blocks(ops.where, args, "where") if is_taken else None
        if func is np.linalg.norm and len(args) == 1 and kwargs.get("axis") in range(1, self.ndim):
            return self._by_blocks(
                functools.partial(ops.routine, "linalg.norm", **kwargs), args, ("norm", kwargs)
            )
        name = _REDUCTIONS.get(func) or (func.__name__ if func in _ELEMENTWISE else None)
        try:
            given = ROUTINES[name].bind(args, kwargs) if name else {}
        except TypeError:  # An option that the servers lack.
            return None
        given = {key: value for key, value in given.items() if value is not None}
        if not name or not all(_is_operand(v) for key, v in given.items() if key != "dtype"):
            return None
        if func in _REDUCTIONS:
            return self._reduce(name, given) if given.pop("a") is self else None
        shared = {key: given.pop(key) for key in _ELEMENTWISE[func] if key in given}
        if any(isinstance(value, da.Array) for value in given.values()) or not given.get("copy", 1):
            return None
        if func is np.isin and any(map(np.iscomplexobj, (self, *given.values()))):
            return None

        def step(*shares: TensorLike) -> Node:
            return ops.routine(name, **dict(zip(shared, shares, strict=True)), **given)

        return self._by_blocks(step, list(shared.values()), (name, list(shared), given))

    def _reduce(self, name: str, given: dict[str, Any]) -> Any:
        if given.keys() - {"axis", "dtype", "ddof", "keepdims"}:
            return None
        # On one element, the server gives the dtype and shows any mistake.
        one = self._blocks[0]._then(ops.full((1,) * self.ndim, 1, self.dtype))
        if not isinstance(trial := getattr(np, name)(one, **given), Tensor):
            return None
        dtype = trial.dtype
        axes = sorted(a % self.ndim for a in integers("axis", given.get("axis", range(self.ndim))))
        if 0 not in axes:
            step = functools.partial(ops.routine, name, **given)
            return self._by_blocks(step, [self], (name, given))
        shape = tuple(
            1 if axis in axes else size
            for axis, size in enumerate(self.shape)
            if axis not in axes or given.get("keepdims")
        )
        if self.dtype.kind in "biu":
            name = name.removeprefix("nan")
        blocks = [self._blocks[at]._value() for at in self._filled()]
        return Reduction(name, tuple(axes), dtype, given.get("ddof", 0)).of(blocks, shape)

    def astype(self, dtype: Any, **kwargs: Any) -> Any:
        """Casts on the servers."""
        if kwargs:
            return super().astype(dtype, **kwargs)
        blocks = [block.astype(dtype) for block in self._blocks]
        return self._from_blocks(blocks, self._rows, tokenize(self._origin, str(dtype)))

    def count_nonzero(self) -> Any:
        """The number of non-zero elements, as a 0-d Dask array. No element is fetched."""
        return np.count_nonzero(self)


def _is_operand(value: Any) -> bool:
    return isinstance(value, da.Array) or is_plain(value)


def _method(name: str) -> Callable[..., Any]:
    def method(self: ArrayFunctions, *args: Any, **kwargs: Any) -> Any:
        # Past the first, Dask's reductions have their parameters in another order than NumPy's.
        is_like_numpy = len(args) <= (2 if name == "clip" else 1)
        result = (
            self._on_servers(getattr(np, name), (self, *args), kwargs) if is_like_numpy else None
        )
        return getattr(plain(self), name)(*args, **kwargs) if result is None else result

    method.__name__, method.__doc__ = name, f"Dask's `{name}`, on the servers where it can be."
    return method


for _name in (*METHODS, "clip", "round"):
    setattr(ArrayFunctions, _name, _method(_name))
