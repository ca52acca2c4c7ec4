"""Decides whether a call of NumPy's runs on the server. What does not gives NotImplemented."""

import inspect
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tensift import _operations as ops
from tensift._arrays import is_plain
from tensift._errors import DtypeError
from tensift._fallback import only_a_copy
from tensift._functions import COMPOSED, OF_HEADERS, stand_in
from tensift._lazy import Lazy
from tensift._routines import ROUTINES, Routine, is_default

_NAMES = {name: name for name in ROUTINES} | {"amax": "max", "amin": "min", "around": "round"}
_ROUTINES: dict[Callable[..., Any], Routine] = {
    operator.attrgetter(theirs)(np): ROUTINES[ours]
    for theirs, ours in _NAMES.items()
    if hasattr(np, theirs.partition(".")[0])
}
# NumPy's results of these are views.
_VIEWS = frozenset(
    [
        "expand_dims",
        "flip",
        "imag",
        "matrix_transpose",
        "moveaxis",
        "real",
        "squeeze",
        "swapaxes",
        "transpose",
        "view",
    ]
)
# NumPy orders complex numbers too, and the server does not.
_RANKINGS = frozenset(
    [
        "argpartition",
        "argsort",
        "histogram",
        "histogram_bin_edges",
        "isin",
        "median",
        "nanmedian",
        "partition",
        "searchsorted",
        "sort",
        "unique",
    ]
)
_QUANTILE_METHODS = ("linear", "lower", "higher", "nearest", "midpoint")
_MOST_QUANTILES = 4096  # Each is a field of the request.
_UFUNC_TWINS = {"degrees": "rad2deg", "radians": "deg2rad"}
_FOLDS = {
    ("add", "accumulate"): "cumsum",
    ("add", "reduce"): "sum",
    ("multiply", "reduce"): "prod",
    ("minimum", "reduce"): "min",
    ("maximum", "reduce"): "max",
    ("fmin", "reduce"): "nanmin",
    ("fmax", "reduce"): "nanmax",
    ("logical_and", "reduce"): "all",
    ("logical_or", "reduce"): "any",
}


def function_there(
    at: Lazy, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """`at` is the tensor that NumPy dispatched on."""
    if function in OF_HEADERS and args and isinstance(args[0], Lazy):
        count = len(args) if function is np.result_type else 1
        return function(*map(stand_in, args[:count]), *args[count:], **kwargs)
    if routine := _ROUTINES.get(function):
        if function is np.clip and len(args) == 2 and "a_max" not in kwargs:
            raise DtypeError("np.clip needs both bounds, of which one may be None")
        return routine_there(at, routine, args, kwargs)
    if function not in COMPOSED or not _are_beside(at, (*args, *kwargs.values())):
        return NotImplemented
    asked = {key: value for key, value in kwargs.items() if not is_default(key, value)}
    try:
        inspect.signature(COMPOSED[function]).bind(at, *args, **asked)
        return COMPOSED[function](at, *args, **asked)
    except TypeError:  # An option or a dtype that the server lacks.
        return NotImplemented


def routine_there(
    at: Lazy, routine: Routine, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    try:
        given = routine.bind(args, kwargs)
        if not _are_beside(at, given.values()) or _asks_for_more(at, routine.name, given):
            return NotImplemented
        nodes = routine.steps(given)
    except TypeError:
        return NotImplemented
    if not given.get("copy", True):
        raise only_a_copy(f"numpy.{routine.name}")
    results = tuple(map(at._view if routine.name in _VIEWS else at._then, nodes))
    return results if len(results) > 1 else results[0]


def ufunc_there(
    at: Lazy, ufunc: np.ufunc, method: str, inputs: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    if getattr(np, ufunc.__name__, None) is not ufunc:  # SciPy has its own of the same names.
        return NotImplemented
    name = _UFUNC_TWINS.get(ufunc.__name__, ufunc.__name__)
    if method == "accumulate" and kwargs.get("axis", 0) is None:
        return NotImplemented
    if fold := _FOLDS.get((name, method)):
        return routine_there(at, ROUTINES[fold], inputs, {"axis": 0, **kwargs})
    if method != "__call__" or kwargs or not _are_beside(at, inputs):
        return NotImplemented
    if not all(isinstance(value, Lazy | int | float) or is_plain(value) for value in inputs):
        return NotImplemented
    if ufunc is np.divmod:
        return tuple(at._then(ops.elementwise(f, *inputs)) for f in ("floor_divide", "remainder"))
    if name not in ops.UFUNCS or (name in ops.REAL_ONLY and _has_complex(at, inputs)):
        return NotImplemented
    return at._then(ops.elementwise(name, *inputs))


def _asks_for_more(at: Lazy, name: str, given: dict[str, Any]) -> bool:
    """Whether the arguments are right for NumPy, and beyond the server's routine."""
    first = next(iter(given.values()))
    for listed in ("arrays", "axes", "kth", "range", "shape"):
        if isinstance(value := given.get(listed), Lazy) and value._header()[1]:
            return True
    if name in _RANKINGS:
        arrays = (value for value in given.values() if not isinstance(value, str | None))
        return isinstance(given.get("bins"), str) or _has_complex(at, list(arrays))
    if "q" in given:
        q = given["q"]
        is_plain_q = not q._header()[1] if isinstance(q, Lazy) else _is_plain_q(np.asarray(q))
        return not is_plain_q or given.get("method", "linear") not in _QUANTILE_METHODS
    if name.removeprefix("nan") in ("mean", "var", "std"):
        return given.get("dtype") is not None and np.dtype(given["dtype"]).kind in "biu"
    if name == "linalg.norm":
        axis, order = given.get("axis"), given.get("ord")
        if axis is not None:
            return np.size(axis) != 1 or isinstance(order, str)
        return order is not None and (isinstance(order, str) or np.ndim(stand_in(first)) != 1)
    if name == "view":
        return bool(np.dtype(given["dtype"]).itemsize != first._dtype().itemsize)
    return False


def _is_plain_q(q: np.ndarray[Any, Any]) -> bool:
    """NumPy works out a narrow quantile's place in its own dtype."""
    return q.ndim <= 1 and q.size <= _MOST_QUANTILES and (q.dtype.kind in "biu" or q.dtype == float)


def _has_complex(at: Lazy, values: Sequence[Any]) -> bool:
    # Under asyncio NumPy cannot fetch, so there is nothing to decide and no reason to block.
    return not at._session.awaits and any(
        value._dtype().kind == "c" if isinstance(value, Lazy) else np.iscomplexobj(value)
        for value in values
    )


def _are_beside(at: Lazy, values: Any) -> bool:
    """Whether one request can reach all the lazy tensors."""
    return all(lazy._session.store == at._session.store for lazy in _lazies(values))


def _lazies(values: Any) -> Iterator[Lazy]:
    for value in values:
        if isinstance(value, Lazy):
            yield value
        elif isinstance(value, list | tuple):
            yield from (item for item in value if isinstance(item, Lazy))
