"""Each operation as a step. The rules are the server's; `_client` has the docstrings."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensift import _wire
from tensift._arrays import TensorLike, dtype_from_wire, dtype_to_wire, to_numpy
from tensift._errors import converting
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
    return _noting_bounds(step("getitem", x=tensor("x", x), index=index_items(index)), index)


def setitem(x: TensorLike, index: Any, value: TensorLike) -> Node:
    scalars = isinstance(value, np.generic | Expression)
    node = _write("setitem", x, value, index=index_items(index), numpy_scalars=scalars)
    return _noting_bounds(node, index)


def _noting_bounds(node: Node, index: Any) -> Node:
    for item in index if type(index) is tuple else (index,):
        for bound in (item.start, item.stop, item.step) if type(item) is slice else ():
            if isinstance(bound, Expression) and bound._node.follows:
                node.bar_from_watches(
                    "a slice's bound is fetched when the slice is built, so a watch cannot follow"
                    " it; select with a mask, or give the bound as int(bound)"
                )
    return node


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
BITWISE = dict(zip(("bitwise_and", "bitwise_or", "bitwise_xor", "invert"), _LOGICAL, strict=True))
_TESTS = ("isnan", "isfinite")
_OPS = _COMPARISONS | ARITHMETIC | _LOGICAL
UFUNCS = frozenset((*_OPS, *BITWISE, *_TESTS))
# The arithmetic for which Python has no operator. NumPy runs it on operands that the server would
# refuse. An operator has no such way out, since finding a dtype may take a request.
NAMED_FUNCTIONS = ARITHMETIC.keys() - {
    "add",
    "subtract",
    "multiply",
    "divide",
    "negative",
    "absolute",
}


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
    bitwise = ufunc in BITWISE
    if bitwise:
        ufunc, values = BITWISE[ufunc], tuple(as_mask(value) for value in values)
    fields = _pair(ufunc, *values) if len(values) == 2 else {"a": operand("a", *values)}
    op = _OPS[ufunc]
    if ufunc in ARITHMETIC:
        return step("arithmetic", op=op, in_place=in_place, numpy_scalars=numpy_scalars, **fields)
    if ufunc in _COMPARISONS:
        return step("compare", op=op, **fields)
    result = step("logical", op=op, bools_only=bitwise, **fields)
    # In place, the result must have a's shape, so b may not stretch it.
    return setitem(values[0], ..., result) if in_place else result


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


def is_complex(node: Node, dtype_of: Callable[[Node], np.dtype[Any]]) -> bool:
    """`dtype_of` asks the server. It gets the node that decides, which is cheaper to describe."""
    while isinstance(source := node.source, Step):
        if is_mask(node) or source.operation in ("arithmetic", "nonzero", "count_nonzero"):
            return False
        if number := source.fields.get("dtype"):
            return dtype_from_wire(number).kind == "c"
        if "x" not in source.fields:
            break
        node = source.fields["x"]  # The remaining operations on an x only move its elements.
    return dtype_of(node).kind == "c"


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
