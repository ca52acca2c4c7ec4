"""Python's operators, for the Dask arrays whose blocks are lazy tensors."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import dask.array as da
import numpy as np

from tensift import _operations as ops
from tensift._arrays import is_plain, to_numpy

ArrayT = TypeVar("ArrayT", bound=da.Array)


def on_server(ufunc: np.ufunc, operands: Sequence[Any]) -> bool:
    if ufunc.__name__ in ops.NAMED_FUNCTIONS and not all(
        isinstance(x, da.Array) or is_plain(x) for x in operands
    ):
        return False
    kinds = {
        (x if isinstance(x, da.Array) else to_numpy(x, "operand")).dtype.kind for x in operands
    }
    if ufunc.__name__ in ops.BITWISE:
        return kinds == {"b"}
    return ufunc.__name__ in ops.UFUNCS and not (ufunc.__name__ in ops.ARITHMETIC and "c" in kinds)


def with_operators(kind: type[ArrayT]) -> type[ArrayT]:
    """Routes the operators that a class lacks to its `__array_ufunc__`, or its `_update`."""

    def define(name: str, method: Callable[..., Any]) -> None:
        if f"__{name}__" not in vars(kind):
            setattr(kind, f"__{name}__", method)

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
    return kind
