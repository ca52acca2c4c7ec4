"""How Python values become a step's operands and index items, by NumPy 2's rules."""

import operator
from collections import deque
from typing import Any, TypeAlias

import numpy as np

from tensift._arrays import TensorLike, dtype_to_wire, to_numpy, torch_device
from tensift._errors import InvalidIndexError, converting
from tensift._graph import Expression, Input, Node, Untyped

Fields: TypeAlias = dict[str, Any]

_INT64_MAX = 2**63 - 1
_NUMBERS = (int, float, complex)
_LISTS = (list, tuple, range, deque)


def tensor(role: str, value: TensorLike, if_empty: type | None = None) -> Node:
    """`if_empty` is the dtype of an empty list, which has no element to tell by."""
    if isinstance(value, Node):
        return value
    if isinstance(value, Expression):
        return value._node
    array = to_numpy(value, role)
    if if_empty and array.size == 0 and isinstance(value, _LISTS):
        array = array.astype(if_empty)
    dtype_to_wire(array.dtype, role)
    return Node(Input(role, array), torch_device(value))


def mask(value: TensorLike) -> Node:
    return tensor("mask", value, if_empty=bool)


def is_huge(value: object) -> bool:
    """Whether the value is an integer that no scalar on the wire holds."""
    return isinstance(value, int) and not -(2**63) <= value < 2**64


def operand(role: str, value: TensorLike) -> Fields:
    """A Python number stays weak. A NumPy scalar has a dtype, so it goes as a 0-d tensor."""
    # Two of NumPy's scalar types derive from Python's.
    if isinstance(value, np.generic) or not isinstance(value, _NUMBERS):
        return {"name": tensor(role, value)}
    if isinstance(value, bool):
        return {"scalar": {"bool_value": value}}
    if isinstance(value, int):
        return {"scalar": {"uint_value" if value > _INT64_MAX else "int_value": value}}
    if isinstance(value, float):
        return {"scalar": {"float_value": value}}
    return {"scalar": {"complex_value": {"real": value.real, "imag": value.imag}}}


def assigned(role: str, value: TensorLike, x: Node) -> TensorLike:
    """A value on its way into x. A list's numbers go straight to x's dtype, or are refused."""
    listed = isinstance(value, _LISTS) and not isinstance(value, Expression)
    return Node(Untyped(role, value, x)) if listed or is_huge(value) else value


def integers(role: str, values: Any) -> list[int]:
    """A shape or axes, given as one integer or as several."""
    with converting(role):
        return [operator.index(value) for value in (values if np.iterable(values) else [values])]


def as_tuple(index: Any) -> tuple[Any, ...]:
    """The items between the brackets."""
    return tuple(index) if isinstance(index, tuple) else (index,)


def index_items(index: Any) -> list[Fields]:
    return [_index_item(item) for item in as_tuple(index)]


def _index_item(item: Any) -> Fields:
    if item is None:
        return {"new_axis": {}}
    if item is Ellipsis:
        return {"ellipsis": {}}
    if isinstance(item, slice):
        return {
            "slice": dict(_bound(part, getattr(item, part)) for part in ("start", "stop", "step"))
        }
    if isinstance(item, bool | np.bool_):
        return {"boolean": bool(item)}
    if isinstance(item, Expression):
        return {"tensor": item._node}
    if hasattr(item, "__index__") and (isinstance(item, np.integer) or not hasattr(item, "shape")):
        position = operator.index(item)
        if abs(position) > _INT64_MAX:
            raise InvalidIndexError(f"index {position} is out of range for any axis")
        return {"integer": position}
    array = to_numpy(item, "index")
    if array.size == 0 and isinstance(item, _LISTS):
        array = array.astype(np.int64)
    if array.dtype.kind not in "biu":
        raise InvalidIndexError(
            "an index holds integers, slices, ..., None, and integer or bool arrays; this"
            f" {type(item).__name__} has dtype {array.dtype}"
        )
    return {"tensor": Node(Input("index", array), torch_device(item))}


def _bound(part: str, value: Any) -> tuple[str, Any]:
    if isinstance(value, Expression):
        return f"{part}_tensor", value._node
    if value is None:
        return part, None
    with converting("slice"):
        return part, max(-_INT64_MAX, min(operator.index(value), _INT64_MAX))
