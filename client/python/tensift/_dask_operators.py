"""Python's operators, for the Dask arrays whose blocks are lazy tensors."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import dask.array as da
import numpy as np

from tensift import _operations as ops
from tensift._arrays import is_plain

ArrayT = TypeVar("ArrayT", bound=da.Array)


def on_server(ufunc: np.ufunc, operands: Sequence[Any]) -> bool:
    name = ufunc.__name__
    if name not in ops.UFUNCS or getattr(np, name) is not ufunc:
        return False
    if not all(isinstance(x, da.Array | int | float) or is_plain(x) for x in operands):
        return False
    return name not in ops.REAL_ONLY or not any(map(np.iscomplexobj, operands))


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
    powers = {"pow": np.power, "floordiv": np.floor_divide, "mod": np.remainder}
    bitwise = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    shifts = {"lshift": np.left_shift, "rshift": np.right_shift}
    for name, ufunc in {**unary, **order, "eq": np.equal, "ne": np.not_equal}.items():
        define(name, forward(ufunc))
    for name, ufunc in {**arithmetic, **powers, **bitwise, **shifts}.items():
        define(name, forward(ufunc))
        define(f"r{name}", lambda self, other, ufunc=ufunc: ufunc(other, self))
        define(f"i{name}", in_place(name, ufunc))
    define("imatmul", in_place("matmul", None))
    return kind
