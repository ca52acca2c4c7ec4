"""Python's operators and NumPy's two protocols, for a lazy tensor."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Self, TypeVar, cast

import numpy as np

from tensift import _operations as ops
from tensift._arrays import TensorLike
from tensift._dispatch import function_there, ufunc_there
from tensift._fallback import only_a_copy, run_here
from tensift._graph import Expression
from tensift._lazy import Lazy
from tensift._operands import as_tuple
from tensift._xarray import is_xarrays

LazyT = TypeVar("LazyT", bound=Lazy)


def _operate(at: Lazy, ufunc: str, other: TensorLike) -> Any:
    return NotImplemented if is_xarrays(other) else at._then(ops.elementwise(ufunc, at, other))


def _unary(ufunc: str) -> Callable[[LazyT], LazyT]:
    return lambda self: self._then(ops.elementwise(ufunc, self))


def _binary(ufunc: str) -> Callable[[LazyT, TensorLike], LazyT]:
    return lambda self, other: _operate(self, ufunc, other)


def _reflected(ufunc: str) -> Callable[[LazyT, TensorLike], LazyT]:
    return lambda self, other: self._then(ops.elementwise(ufunc, other, self))


def _in_place(ufunc: str) -> Callable[[LazyT, TensorLike], LazyT]:
    return lambda self, other: self._update(ufunc, other)


class Operators(Lazy):
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        """Keeps `np.isnan(t)` and `array < t` lazy. What the server lacks runs here, on a copy."""
        if any(map(is_xarrays, inputs)):
            return NotImplemented
        if method == "at" and isinstance(inputs[0], Lazy):
            return inputs[0]._assign(inputs[1], inputs[-1], accumulate=ufunc)
        if (result := ufunc_there(self, ufunc, method, inputs, kwargs)) is not NotImplemented:
            return result
        name = f"numpy.{ufunc.__name__}.{method}".removesuffix(".__call__")
        written = kwargs.get("out", ())
        if any(isinstance(value, Expression) for value in written):
            raise only_a_copy(name)
        if method == "at":
            inputs = (inputs[0], as_tuple(inputs[1]), *inputs[2:])
        return run_here(name, getattr(ufunc, method), inputs, kwargs)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Any:
        """The same for `np.where(t > 0, t, 0)` and NumPy's other functions."""
        if all(kind is np.ndarray or issubclass(kind, Lazy) for kind in types):
            result = function_there(self, function, args, kwargs)
            if result is not NotImplemented:
                return result
        return run_here(f"{function.__module__}.{function.__name__}", function, args, kwargs)

    def __pos__(self) -> Self:
        return self._value()

    def __eq__(self, other: TensorLike) -> Self:  # type: ignore[override]
        return cast("Self", _operate(self, "equal", other))

    def __ne__(self, other: TensorLike) -> Self:  # type: ignore[override]
        return cast("Self", _operate(self, "not_equal", other))

    def __divmod__(self, other: TensorLike) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: TensorLike) -> tuple[Self, Self]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    __lt__ = _binary("less")
    __le__ = _binary("less_equal")
    __gt__ = _binary("greater")
    __ge__ = _binary("greater_equal")
    __neg__ = _unary("negative")
    __abs__ = _unary("absolute")
    __invert__ = _unary("invert")
    __add__ = _binary("add")
    __sub__ = _binary("subtract")
    __mul__ = _binary("multiply")
    __truediv__ = _binary("divide")
    __floordiv__ = _binary("floor_divide")
    __mod__ = _binary("remainder")
    __pow__ = _binary("power")
    __lshift__ = _binary("left_shift")
    __rshift__ = _binary("right_shift")
    __and__ = _binary("bitwise_and")
    __or__ = _binary("bitwise_or")
    __xor__ = _binary("bitwise_xor")
    __radd__ = _reflected("add")
    __rsub__ = _reflected("subtract")
    __rmul__ = _reflected("multiply")
    __rtruediv__ = _reflected("divide")
    __rfloordiv__ = _reflected("floor_divide")
    __rmod__ = _reflected("remainder")
    __rpow__ = _reflected("power")
    __rlshift__ = _reflected("left_shift")
    __rrshift__ = _reflected("right_shift")
    __rand__ = _reflected("bitwise_and")
    __ror__ = _reflected("bitwise_or")
    __rxor__ = _reflected("bitwise_xor")
    __iadd__ = _in_place("add")
    __isub__ = _in_place("subtract")
    __imul__ = _in_place("multiply")
    __itruediv__ = _in_place("divide")
    __ifloordiv__ = _in_place("floor_divide")
    __imod__ = _in_place("remainder")
    __ipow__ = _in_place("power")
    __ilshift__ = _in_place("left_shift")
    __irshift__ = _in_place("right_shift")
    __iand__ = _in_place("bitwise_and")
    __ior__ = _in_place("bitwise_or")
    __ixor__ = _in_place("bitwise_xor")
