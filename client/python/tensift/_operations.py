"""Each operation as a step. The rules are the server's; `_client` has the docstrings."""

import math
from typing import Any

import numpy as np

from tensift import _wire
from tensift._arrays import TensorLike, dtype_from_wire, dtype_to_wire, to_numpy
from tensift._errors import DtypeError, converting
from tensift._graph import Expression, Input, Node, Returned, Shape, Step, Untyped, step
from tensift._operands import (
    Fields,
    assigned,
    index_items,
    integers,
    is_huge,
    operand,
    tensor,
)
from tensift._operands import mask as as_mask
from tensift._routines import ROUTINES


def masked_select(x: TensorLike, mask: TensorLike, start_axis: int | None, vmap_axes: Any) -> Node:
    return step("masked_select", x=tensor("x", x), **_selection(mask, start_axis, vmap_axes))


def masked_select_grad(
    grad: TensorLike, mask: TensorLike, x_shape: Any, start_axis: int | None, vmap_axes: Any
) -> Node:
    return step(
        "masked_select_grad",
        grad=tensor("grad", grad),
        x_shape=integers("x_shape", x_shape),
        **_selection(mask, start_axis, vmap_axes),
    )


def _selection(mask: TensorLike, start_axis: int | None, vmap_axes: Any) -> Fields:
    axes = integers("vmap_axes", vmap_axes)
    return {"mask": as_mask(mask), "start_axis": start_axis, "vmap_axes": axes}


def _write(operation: str, x: TensorLike, value: TensorLike, **where: Any) -> Node:
    x = tensor("x", x)
    return step(operation, x=x, **where, value=operand("value", assigned("value", value, x)))


def masked_assign(x: TensorLike, mask: TensorLike, value: TensorLike, start_axis: int) -> Node:
    return _write("masked_assign", x, value, mask=as_mask(mask), start_axis=start_axis)


def masked_fill(x: TensorLike, mask: TensorLike, value: TensorLike) -> Node:
    return _write("masked_fill", x, value, mask=as_mask(mask))


def masked_scatter(x: TensorLike, mask: TensorLike, source: TensorLike) -> Node:
    x = tensor("x", x)
    source = tensor("source", assigned("source", source, x))
    return step("masked_scatter", x=x, mask=as_mask(mask), source=source)


def getitem(x: TensorLike, index: Any) -> Node:
    return step("getitem", x=tensor("x", x), index=index_items(index))


def setitem(x: TensorLike, index: Any, value: TensorLike) -> Node:
    scalars = isinstance(value, np.generic | Expression)
    return _write("setitem", x, value, index=index_items(index), numpy_scalars=scalars)


def accumulate(ufunc: np.ufunc, x: TensorLike, index: Any, value: TensorLike) -> Node:
    """x after `ufunc.at(x, index, value)`."""
    if ufunc not in _ACCUMULATORS:
        raise DtypeError(
            f"only np.add, np.multiply, np.minimum and np.maximum accumulate, not {ufunc!r}"
        )
    x = tensor("x", x)
    value = operand("value", _huge("value", value, x, ufunc.__name__) if is_huge(value) else value)
    op = ARITHMETIC[ufunc.__name__]
    return step("setitem", x=x, index=index_items(index), value=value, accumulate=op)


def routine(name: str, *args: Any, **kwargs: Any) -> Node:
    """One of `ROUTINES`, or the first of its results."""
    return ROUTINES[name].steps(ROUTINES[name].bind(args, kwargs))[0]


def reshape_like(x: TensorLike, like: TensorLike, *bounds: int | None) -> Node:
    if not isinstance(like, Expression):
        shape = like.shape if hasattr(like, "shape") else to_numpy(like, "like").shape
        like = Node(Shape("like", tuple(integers("like", shape))))
    named = zip(("lhs_begin", "lhs_end", "rhs_begin", "rhs_end"), bounds, strict=True)
    return step("reshape_like", x=tensor("x", x), like=tensor("like", like), **dict(named))


def reshape(x: TensorLike, shape: Any) -> Node:
    return step("reshape", x=tensor("x", x), shape=integers("shape", shape))


def cast(x: TensorLike, dtype: Any) -> Node:
    return step("cast", x=tensor("x", x), dtype=dtype_to_wire(dtype))


def full(shape: Any, value: TensorLike, dtype: Any) -> Node:
    number = None if dtype is None else dtype_to_wire(dtype)
    if is_huge(value):
        with converting("value"):
            value = np.array(value, dtype_from_wire(number) if number else np.int64)
    return step("full", shape=integers("shape", shape), value=operand("value", value), dtype=number)


def nonzero(x: TensorLike) -> Node:
    return step("nonzero", x=tensor("x", x))


def count_nonzero(x: TensorLike, axis: Any) -> Node:
    axes = [] if axis is None else integers("axis", axis)
    if axis is not None and not axes:  # On the wire, no axes means all of them.
        return cast(cast(x, bool), np.int64)
    return step("count_nonzero", x=tensor("x", x), axes=axes)


def where(mask: TensorLike, a: TensorLike, b: TensorLike) -> Node:
    return step("where", mask=as_mask(mask), **_pair("where", a, b))


def _ops_of(message: str, prefix: str = "") -> dict[str, str]:
    """The protocol's name for each `op` of the message, by the name of NumPy's ufunc."""
    return {
        getattr(np, prefix + op.removeprefix("OP_").lower()).__name__: op
        for op in _wire.enum_numbers(message, "op")
    }


# By the names of NumPy's ufuncs.
_COMPARISONS = _ops_of("Compare")
ARITHMETIC = _ops_of("Arithmetic")
_LOGICAL = _ops_of("Logical", "logical_")
_BITWISE = {ARITHMETIC[name] for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "invert")}
_TESTS = ("isnan", "isfinite")
_OPS = _COMPARISONS | ARITHMETIC | _LOGICAL
UFUNCS = frozenset((*_OPS, *_TESTS, "isinf", "signbit"))
# NumPy has these for complex numbers too, and the server does not.
REAL_ONLY = frozenset(name for name in ARITHMETIC if "D->D" in getattr(np, name).types) - {
    "conjugate",
    "negative",
    "square",
}
_ACCUMULATORS = (np.add, np.multiply, np.minimum, np.maximum)


def elementwise(
    ufunc: str, *values: TensorLike, in_place: bool = False, numpy_scalars: bool = False
) -> Node:
    """One of `UFUNCS`.

    Args:
        in_place: Use the rules of `a += b`.
        numpy_scalars: Take a 0-d `a` for a number, to which those rules do not apply.
    """
    if ufunc in _TESTS:
        return step(ufunc, x=tensor("x", *values))
    if ufunc in ROUTINES:
        return routine(ufunc, tensor("x", *values))
    fields = _pair(ufunc, *values) if len(values) == 2 else {"a": operand("a", *values)}
    op = _OPS[ufunc]
    if ufunc in ARITHMETIC:
        return step("arithmetic", op=op, in_place=in_place, numpy_scalars=numpy_scalars, **fields)
    return step("compare" if ufunc in _COMPARISONS else "logical", op=op, **fields)


def is_mask(node: Node) -> bool:
    """Whether it is known to be bool without asking the server."""
    if isinstance(node.source, Returned):
        return node.source.bit_packed
    if isinstance(node.source, Input):
        return node.source.array.dtype.kind == "b"
    return isinstance(node.source, Step) and node.source.operation in (
        "compare",
        "logical",
        *_TESTS,
    )


def may_be_mask(node: Node) -> bool:
    """The same, or it is made by `& | ^ ~` and by no integer that is at hand."""
    source = node.source
    if not (isinstance(source, Step) and source.fields.get("op") in _BITWISE):
        return is_mask(node)
    scalars = (source.fields.get(side, {}).get("scalar", {}) for side in "ab")
    return not any(scalar.keys() - {"bool_value"} for scalar in scalars)


def _pair(function: str, a: TensorLike, b: TensorLike) -> Fields:
    if is_huge(a):
        b = tensor("b", b)
        a = _huge("a", a, b, function)
    elif is_huge(b):
        a = tensor("a", a)
        b = _huge("b", b, a, function)
    return {"a": operand("a", a), "b": operand("b", b)}


def _huge(role: str, value: int, other: Node, function: str) -> Node:
    # NumPy compares integers with an integer of any size, and divides them as floats.
    infinity = math.inf if value > 0 else -math.inf
    stand_in = infinity if function in _COMPARISONS else value if function == "divide" else None
    return Node(Untyped(role, value, other, beside_integers=stand_in))
