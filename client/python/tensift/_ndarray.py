"""What NumPy's arrays have and the server lacks. Most of it fetches the elements."""

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tensift import _operations as ops
from tensift._arrays import TensorLike
from tensift._errors import VersionMismatchError
from tensift._fallback import only_a_copy, run_here
from tensift._functions import stand_in
from tensift._lazy import Lazy
from tensift._operands import tensor

# The methods that NumPy also has as functions, which the server runs.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ravel": np.ravel,
    "squeeze": np.squeeze,
    "take": np.take,
}


def _view(name: str) -> Any:
    def refuse(self: Lazy, value: object) -> NoReturn:
        raise only_a_copy(f"setting {name}")

    def fetch(self: Lazy) -> Any:
        return run_here(f"ndarray.{name}", operator.attrgetter(name), [self], {})

    return property(fetch, refuse, doc=f"NumPy's `{name}` of the fetched elements, read-only.")


def _fetching(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        return run_here(f"{function.__name__}()", function, operands[:: -1 if reflected else 1], {})

    return apply


def _updating(function: Callable[..., Any]) -> Callable[..., Any]:
    """An in-place operator, which fetches the elements and sends them back."""

    def apply(self: Any, other: TensorLike) -> Any:
        is_scalar = self._is_scalar()

        def update(array: Any, operand: Any) -> Any:
            return function(array[()] if is_scalar else array.copy(), operand)

        updated = functools.partial(run_here, f"{function.__name__}()", update, (self, other), {})
        while self.name is not None:
            self._check_statement()
            version = self.describe().version
            with contextlib.suppress(VersionMismatchError):
                self.write(..., updated(), if_version=version)
                return self
        if is_scalar:
            return updated()
        self._variable.assign(tensor("x", updated()))
        return self

    return apply


class ArrayMethods(Lazy):
    T, flat, imag, mT, real = map(_view, ("T", "flat", "imag", "mT", "real"))  # noqa: N815

    __divmod__, __rdivmod__ = _fetching(divmod), _fetching(divmod, reflected=True)

    def __getattr__(self, name: str) -> Any:
        if name in _FUNCTIONS:
            return functools.partial(_FUNCTIONS[name], self)
        if name == "fill":
            return functools.partial(self.__setitem__, ...)
        if name == "flatten":
            return self._flatten
        if name in ("itemsize", "nbytes"):
            return getattr(stand_in(self), name)
        if name.startswith("_") or not callable(getattr(np.ndarray, name, None)):
            raise AttributeError(f"a lazy tensor has no attribute {name!r}", name=name, obj=self)
        if name in ("resize", "setflags"):  # They change an array that is read-only too.
            raise only_a_copy(f"ndarray.{name}")
        return functools.partial(self._fetch_for, name)

    def _fetch_for(self, method: str, *args: Any, **kwargs: Any) -> Any:
        return run_here(f"ndarray.{method}", getattr(np.ndarray, method), (self, *args), kwargs)

    def _flatten(self, order: str = "C") -> Any:
        return (
            self._then(ops.reshape(self, -1)) if order == "C" else self._fetch_for("flatten", order)
        )


for _name in ("floordiv", "lshift", "matmul", "mod", "pow", "rshift"):
    setattr(ArrayMethods, f"__{_name}__", _fetching(getattr(operator, _name)))
    setattr(ArrayMethods, f"__r{_name}__", _fetching(getattr(operator, _name), reflected=True))
    setattr(ArrayMethods, f"__i{_name}__", _updating(getattr(operator, f"i{_name}")))
