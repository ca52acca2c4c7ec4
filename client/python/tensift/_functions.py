"""NumPy's functions that are no routine of the server's, each in terms of its operations.

Each takes the tensor that NumPy dispatched on, then those of NumPy's arguments that it can honour.
"""

import copy
import re
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from tensift import _operations as ops
from tensift._arrays import TensorLike
from tensift._errors import DtypeError, InvalidValueError
from tensift._lazy import Lazy
from tensift._operands import tensor


def stand_in(value: Any) -> Any:
    """An array of the same dtype and shape, which takes no memory."""
    if not isinstance(value, Lazy):
        return value
    dtype, shape = value._header()
    return np.broadcast_to(np.zeros((), dtype), shape)


def _lazy(at: Lazy, value: TensorLike) -> Any:
    return value if isinstance(value, Lazy) else at._then(tensor("x", value))


def _nonzero(at: Lazy, a: Any) -> tuple[Any, ...]:
    if not (rank := _rank(a)):
        raise InvalidValueError("a 0-d tensor has no coordinates; use np.flatnonzero")
    rows = a._then(ops.nonzero(a))
    return tuple(rows[axis] for axis in range(rank))


def _rank(a: Lazy) -> int:
    return len(a._header()[1])


def _flatnonzero(at: Lazy, a: Any) -> Any:
    return at._then(ops.getitem(ops.nonzero(ops.reshape(a, -1)), 0))


def _argwhere(at: Lazy, a: Any) -> Any:
    return at._then(ops.routine("transpose", ops.nonzero(a))) if _rank(a) else NotImplemented


def _where(at: Lazy, condition: TensorLike, /, *choices: TensorLike) -> Any:
    return at._then(ops.where(condition, *choices)) if choices else _nonzero(at, condition)


def _compress(at: Lazy, condition: TensorLike, a: TensorLike, axis: int | None = None) -> Any:
    condition = _lazy(at, condition)
    if _rank(condition) != 1:
        raise InvalidValueError("the condition must have one axis")
    return at._then(ops.routine("take", tensor("x", a), _flatnonzero(at, condition), axis))


def _extract(at: Lazy, condition: TensorLike, arr: TensorLike) -> Any:
    return at._then(ops.routine("take", tensor("x", arr), _flatnonzero(at, condition)))


def _reshape(at: Lazy, a: Any, shape: Any = None, *, newshape: Any = None) -> Any:
    return a.reshape(newshape if shape is None else shape)


def _ptp(at: Lazy, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return a.max(axis, keepdims=keepdims) - a.min(axis, keepdims=keepdims)


def _average(
    at: Lazy, a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False
) -> Any:
    if weights is None:
        return a.mean(axis, keepdims=keepdims)
    if at._session.awaits:  # It could not look at the weights.
        return NotImplemented
    a, weights = _lazy(at, a), _lazy(at, weights)
    if a.shape != weights.shape:
        if not isinstance(axis, int) or weights.shape != a.shape[axis:][:1]:
            return NotImplemented
        weights = weights[:, *[None] * (a.ndim - 1 - axis % a.ndim)].broadcast_to(a.shape)
    dtype = np.result_type(a.dtype, weights.dtype, *([float] if a.dtype.kind in "biu" else []))
    weights = weights.astype(dtype)
    if not (total := weights.sum(axis, keepdims=keepdims)).all():
        raise ZeroDivisionError("the weights add up to zero")
    return (a * weights).sum(axis, keepdims=keepdims) / total


def _einsum(at: Lazy, subscripts: Any, a: TensorLike, b: TensorLike) -> Any:
    """A weighted sum, where one operand has every axis. xarray's `weighted` is made of those."""
    if not (
        match := re.fullmatch(
            r"(\.{3})?([a-z]*),(\.{3})?([a-z]*)->(\.{3})?([a-z]*)", str(subscripts)
        )
    ):
        return NotImplemented
    operands = _lazy(at, a), _lazy(at, b)
    owns = []  # The label of each axis. Those under an ellipsis count down to -1.
    for x, ellipsis, letters in zip(operands, match.group(1, 3), match.group(2, 4), strict=True):
        owns.append([*range(len(letters) - _rank(x) if ellipsis else 0, 0), *letters])
    labels = max(owns, key=len)
    kept = [*(label for label in labels if isinstance(label, int) and match[5]), *match[6]]
    if any(len({*own} & {*labels}) != len(own) for own in (*owns, kept)) or (
        [*map(len, owns)] != [*map(_rank, operands)] or (-1 in labels and not match[5])
    ):
        return NotImplemented
    left, right = (
        np.moveaxis(
            x[..., *[None] * (len(labels) - len(own))], range(len(own)), [*map(labels.index, own)]
        )
        for x, own in zip(operands, owns, strict=True)
    )
    terms = np.moveaxis(left * right, [*map(labels.index, kept)], range(len(kept)))
    return np.sum(terms, tuple(range(len(kept), len(labels))), dtype=cast("Lazy", terms)._dtype())


def _parts(at: Lazy, arrays: Sequence[TensorLike]) -> list[tuple[Any, int]]:
    """Each as a lazy tensor, with its rank."""
    if not isinstance(arrays, list | tuple):
        raise DtypeError("the arrays must be a list or a tuple")
    return [(part, _rank(part)) for part in (_lazy(at, array) for array in arrays)]


def _vstack(at: Lazy, tup: Sequence[TensorLike], *, dtype: Any = None) -> Any:
    rows = [part.reshape(1, -1) if rank < 2 else part for part, rank in _parts(at, tup)]
    return np.concatenate(rows, dtype=dtype)


def _hstack(at: Lazy, tup: Sequence[TensorLike], *, dtype: Any = None) -> Any:
    parts = _parts(at, tup)
    arrays = [part if rank else part[None] for part, rank in parts]
    return np.concatenate(arrays, axis=int(parts[0][1] > 1), dtype=dtype)


def _column_stack(at: Lazy, tup: Sequence[TensorLike]) -> Any:
    columns = [part.reshape(-1, 1) if rank < 2 else part for part, rank in _parts(at, tup)]
    return np.concatenate(columns, axis=1)


def _filled(value: int) -> Callable[..., Any]:
    return lambda at, shape, dtype=None: at._then(ops.full(shape, value, np.dtype(dtype)))


COMPOSED: dict[Callable[..., Any], Callable[..., Any]] = {
    np.argwhere: _argwhere,
    np.average: _average,
    np.broadcast_to: lambda at, array, shape: array.broadcast_to(shape),
    np.column_stack: _column_stack,
    np.compress: _compress,
    np.copy: lambda at, a: copy.copy(a),
    np.einsum: _einsum,
    np.extract: _extract,
    np.flatnonzero: _flatnonzero,
    np.hstack: _hstack,
    np.nonzero: _nonzero,
    np.ptp: _ptp,
    np.ravel: lambda at, a: a.reshape(-1),
    np.reshape: _reshape,
    np.vstack: _vstack,
    np.where: _where,
    # NumPy hands these over when it is given `like=t`.
    np.empty: _filled(0),
    np.full: lambda at, shape, fill_value, dtype=None: at._then(ops.full(shape, fill_value, dtype)),
    np.ones: _filled(1),
    np.zeros: _filled(0),
}
if hasattr(np, "astype"):  # NumPy 2 added it.
    COMPOSED[np.astype] = lambda at, x, dtype, copy=True: x.astype(dtype, copy=copy)

# These read only the dtype and the shape of their first argument.
OF_HEADERS = {np.iscomplexobj, np.isrealobj, np.ndim, np.result_type, np.shape, np.size}
