"""NumPy's functions that need no download, each in terms of the server's operations.

Each takes the tensor that NumPy dispatched on, then those of NumPy's arguments that it can honour.
A call with any other falls back to NumPy.
"""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tensift import _operations as ops
from tensift._arrays import TensorLike, is_plain, to_numpy
from tensift._errors import AxisError, InvalidValueError, converting
from tensift._graph import Expression, Node
from tensift._lazy import Lazy
from tensift._operands import integers, tensor
from tensift._session import Session

# Values of NumPy's options that ask for nothing more.
_DEFAULTS = {"out": None, "mode": "raise", "order": "C", "subok": False, "device": None}


def run_there(
    at: Lazy, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """The result, or NotImplemented."""
    if function in _OF_HEADERS and args and isinstance(args[0], Lazy):
        count = len(args) if function is np.result_type else 1
        return function(*map(stand_in, args[:count]), *args[count:], **kwargs)
    if (ours := _LAZY.get(function)) is None:
        return NotImplemented
    lazies = [value for value in (*args, *kwargs.values()) if isinstance(value, Lazy)]
    if any(value._session.store != at._session.store for value in lazies):
        return NotImplemented
    asked = {key: value for key, value in kwargs.items() if not _is_default(key, value)}
    try:
        inspect.signature(ours).bind(at, *args, **asked)
        return ours(at, *args, **asked)
    except TypeError:  # An option or a dtype that the server lacks.
        return NotImplemented


def has_ufunc(at: Lazy, ufunc: np.ufunc, operands: Sequence[Any]) -> bool:
    """Whether a plain call of the ufunc is for the server to run."""
    if ufunc.__name__ not in ops.NAMED_FUNCTIONS:
        return ufunc.__name__ in ops.UFUNCS
    session = at._session

    def dtype_of(node: Node) -> np.dtype[Any]:
        return session.block_on(Session.header, node)[0]

    def is_taken(value: Any) -> bool:
        if not isinstance(value, Lazy):
            return is_plain(value) and to_numpy(value, "operand").dtype.kind != "c"
        return value._session.store == session.store and not ops.is_complex(value._node, dtype_of)

    # Under asyncio NumPy cannot fetch, so there is nothing to decide and no reason to block.
    return session.awaits or all(map(is_taken, operands))


def _is_default(key: str, value: Any) -> bool:
    return key in _DEFAULTS and isinstance(value, str | bool | None) and value == _DEFAULTS[key]


def stand_in(value: Any) -> Any:
    """An array of the same dtype and shape, which takes no memory."""
    if not isinstance(value, Lazy):
        return value
    dtype, shape = value._header()
    return np.broadcast_to(np.zeros((), dtype), shape)


def _lazy(at: Lazy, value: TensorLike) -> Any:
    return value if isinstance(value, Lazy) else at._then(tensor("x", value))


def _axes(a: Lazy, axis: Any, more: int = 0) -> list[int]:
    """Counted from the first, among a's and `more`."""
    rank, axes = len(a._header()[1]) + more, integers("axis", axis)
    if outside := [axis for axis in axes if not -rank <= axis < rank]:
        raise AxisError(f"axis {outside[0]} is out of range for {rank} axes")
    if len(axes) != len({axis % rank for axis in axes}):
        raise InvalidValueError(f"an axis stands twice in {axes}")
    return [axis % rank for axis in axes]


def _nonzero(at: Lazy, a: Any) -> tuple[Any, ...]:
    if not (rank := len(a._header()[1])):
        raise InvalidValueError("a 0-d tensor has no coordinates; use np.flatnonzero")
    rows = a._then(ops.nonzero(a))
    return tuple(rows[axis] for axis in range(rank))


def _flatnonzero(at: Lazy, a: Any) -> Any:
    return at._then(ops.getitem(ops.nonzero(ops.reshape(a, -1)), 0))


def _argwhere(at: Lazy, a: Any) -> Any:
    return np.asarray(a.nonzero()).T if a._header()[1] else NotImplemented


def _where(at: Lazy, condition: TensorLike, /, *choices: TensorLike) -> Any:
    return at._then(ops.where(condition, *choices)) if choices else _nonzero(at, condition)


def _take(at: Lazy, a: Any, indices: TensorLike, axis: int | None = None) -> Any:
    if isinstance(indices, Expression):
        positions = ops.elementwise("add", indices, 0)  # Bools count as 0 and 1 here.
    else:
        array = to_numpy(indices, "indices")
        positions = tensor(
            "index", array.astype(np.intp, casting="same_kind" if array.size else "unsafe")
        )
    if axis is None:
        return at._then(ops.getitem(ops.reshape(a, -1), at._then(positions)))
    [axis] = _axes(a, axis)
    return at._then(ops.getitem(a, (*[slice(None)] * axis, at._then(positions))))


def _compress(at: Lazy, condition: TensorLike, a: TensorLike, axis: int | None = None) -> Any:
    condition = _lazy(at, condition)
    if len(condition._header()[1]) != 1:
        raise InvalidValueError("the condition must have one axis")
    return _take(at, _lazy(at, a), _flatnonzero(at, condition), axis)


def _extract(at: Lazy, condition: TensorLike, arr: TensorLike) -> Any:
    return _take(at, arr, _flatnonzero(at, condition))


def _count_nonzero(at: Lazy, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    counts = a.count_nonzero(axis)
    if not keepdims:
        return counts
    return at._then(
        _expand_dims(
            at, counts, range(len(a._header()[1])) if axis is None else _axes(a, axis)
        )._node
    )


def _reshape(at: Lazy, a: Any, shape: Any = None, *, newshape: Any = None) -> Any:
    return a.reshape(newshape if shape is None else shape)


def _squeeze(at: Lazy, a: Any, axis: Any = None) -> Any:
    with converting("axis"):
        return a.reshape(np.squeeze(stand_in(a), axis).shape)


def _expand_dims(at: Lazy, a: Any, axis: Any) -> Any:
    axes = _axes(a, axis, more=len(integers("axis", axis)))
    return a[*(None if i in axes else slice(None) for i in range(max(axes, default=-1) + 1)), ...]


def _flip(at: Lazy, m: Any, axis: Any = None) -> Any:
    axes = range(len(m._header()[1])) if axis is None else _axes(m, axis)
    return m[
        *(slice(None, None, -1 if i in axes else 1) for i in range(max(axes, default=-1) + 1)), ...
    ]


_LAZY: dict[Callable[..., Any], Callable[..., Any]] = {
    np.argwhere: _argwhere,
    np.broadcast_to: lambda at, array, shape: array.broadcast_to(shape),
    np.compress: _compress,
    np.copy: lambda at, a: copy.copy(a),
    np.count_nonzero: _count_nonzero,
    np.expand_dims: _expand_dims,
    np.extract: _extract,
    np.flatnonzero: _flatnonzero,
    np.flip: _flip,
    np.nonzero: _nonzero,
    np.ravel: lambda at, a: a.reshape(-1),
    np.reshape: _reshape,
    np.squeeze: _squeeze,
    np.take: _take,
    np.where: _where,
}
if hasattr(np, "astype"):  # NumPy 2 added it.
    _LAZY[np.astype] = lambda at, x, dtype, copy=True: x.astype(dtype, copy=copy)

# These read only the dtype and the shape of their first argument.
_OF_HEADERS = {
    np.empty_like,
    np.full_like,
    np.iscomplexobj,
    np.isrealobj,
    np.ndim,
    np.ones_like,
    np.result_type,
    np.shape,
    np.size,
    np.zeros_like,
}
