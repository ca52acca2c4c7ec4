"""The methods and attributes of NumPy's arrays. What the server lacks fetches the elements."""

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tensift import _operations as ops
from tensift._arrays import TensorLike
from tensift._dispatch import routine_there
from tensift._errors import VersionMismatchError
from tensift._fallback import only_a_copy, run_here
from tensift._functions import stand_in
from tensift._lazy import Lazy
from tensift._operands import tensor
from tensift._routines import ROUTINES


def _attribute(name: str, get: Callable[[Any], Any]) -> Any:
    def refuse(self: Lazy, value: object) -> NoReturn:
        raise only_a_copy(f"setting {name}")

    return property(get, refuse, doc=f"NumPy's `{name}`, read-only.")


def _view(name: str, routine: str) -> Any:
    return _attribute(name, lambda self: self._view(ops.routine(routine, self)))


def _method(name: str) -> Callable[..., Any]:
    def method(self: "ArrayMethods", *args: Any, **kwargs: Any) -> Any:
        result = routine_there(self, ROUTINES[name], (self, *args), kwargs)
        return self._fetch_for(name, *args, **kwargs) if result is NotImplemented else result

    method.__name__, method.__doc__ = name, f"NumPy's `{name}`, lazily."
    return method


class ArrayMethods(Lazy):
    T, mT = _view("T", "transpose"), _view("mT", "matrix_transpose")  # noqa: N815
    real, imag = _view("real", "real"), _view("imag", "imag")
    flat = _attribute("flat", lambda t: run_here("ndarray.flat", lambda a: a.flat, [t], {}))

    all, any, max, min = map(_method, ("all", "any", "max", "min"))
    sum, prod, mean, var, std = map(_method, ("sum", "prod", "mean", "var", "std"))
    argmax, argmin, cumsum = map(_method, ("argmax", "argmin", "cumsum"))
    argpartition, argsort, searchsorted = map(_method, ("argpartition", "argsort", "searchsorted"))
    clip, round = map(_method, ("clip", "round"))
    squeeze, swapaxes, take, view = map(_method, ("squeeze", "swapaxes", "take", "view"))

    def transpose(self, *axes: Any) -> Any:
        """NumPy's `transpose`, lazily."""
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def ravel(self, order: Any = "C") -> Any:
        """NumPy's `ravel`, lazily."""
        return np.ravel(self, order=order)

    def flatten(self, order: str = "C") -> Any:
        """NumPy's `flatten`, lazily."""
        if order != "C":
            return self._fetch_for("flatten", order)
        return self._then(ops.reshape(self, -1))

    def compress(self, condition: TensorLike, axis: int | None = None, out: Any = None) -> Any:
        """NumPy's `compress`, lazily."""
        return np.compress(condition, self, axis, out=out)

    def conjugate(self) -> Any:
        """NumPy's `conjugate`, lazily."""
        return np.conjugate(self) if self._dtype().kind == "c" else self

    conj = conjugate

    def fill(self, value: TensorLike) -> None:
        """`self[...] = value`."""
        self[...] = value

    def sort(self, *args: Any, **kwargs: Any) -> None:
        """Sorts in place, as `self[...] = np.sort(self)` does."""
        self[...] = np.sort(self, *args, **kwargs)

    def partition(self, *args: Any, **kwargs: Any) -> None:
        """Partitions in place, as `self[...] = np.partition(self, kth)` does."""
        self[...] = np.partition(self, *args, **kwargs)

    def __matmul__(self, other: TensorLike) -> Any:
        return run_here("matmul()", operator.matmul, (self, other), {})

    def __rmatmul__(self, other: TensorLike) -> Any:
        return run_here("matmul()", operator.matmul, (other, self), {})

    def __imatmul__(self: Any, other: TensorLike) -> Any:
        """Fetches the elements, and sends the product back."""

        def product() -> Any:
            return run_here("imatmul()", lambda a, b: a.copy().__imatmul__(b), (self, other), {})

        while self.name is not None:
            self._check_statement()
            version = self.describe().version
            with contextlib.suppress(VersionMismatchError):
                self.write(..., product(), if_version=version)
                return self
        self._variable.assign(tensor("x", product()))
        return self

    def __getattr__(self, name: str) -> Any:
        if name in ("itemsize", "nbytes"):
            return getattr(stand_in(self), name)
        if name.startswith("_") or not callable(getattr(np.ndarray, name, None)):
            raise AttributeError(f"a lazy tensor has no attribute {name!r}", name=name, obj=self)
        if name in ("resize", "setflags"):  # They change an array that is read-only too.
            raise only_a_copy(f"ndarray.{name}")
        return functools.partial(self._fetch_for, name)

    def _fetch_for(self, method: str, *args: Any, **kwargs: Any) -> Any:
        return run_here(f"ndarray.{method}", getattr(np.ndarray, method), (self, *args), kwargs)
