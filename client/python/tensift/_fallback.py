"""Runs what the server lacks in NumPy, on fetched elements."""

import inspect
import warnings
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensift._errors import DownloadWarning, DtypeError
from tensift._lazy import Lazy

_QUIET_BYTES = 16 << 20
# These write to their first argument, which there is no need to fetch in order to find that out.
WRITERS = (np.copyto, np.fill_diagonal, np.place, np.put, np.put_along_axis, np.putmask)


def run_here(
    name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """Calls `function` with an array for each lazy tensor. `name` is what messages call it.

    The arrays are read-only, and so is any view of them in the result: a write to one would change
    no tensor, where in NumPy it would have.
    """
    if isinstance(kwargs.get("out"), Lazy) or (
        function in WRITERS and args and isinstance(args[0], Lazy)
    ):
        raise only_a_copy(name)
    arrays: dict[int, NDArray[Any]] = {}

    def fetched(value: Any) -> Any:
        if isinstance(value, Lazy):
            if value._session.awaits:
                raise DtypeError(
                    f"the server cannot run this call of {name}; await t.numpy() first"
                )
            if id(value) not in arrays:
                arrays[id(value)] = np.asarray(value)
                arrays[id(value)].flags.writeable = False
            return arrays[id(value)]
        if isinstance(value, tuple):
            return tuple(map(fetched, value))
        return list(map(fetched, value)) if isinstance(value, list | deque) else value

    args, kwargs = fetched(tuple(args)), {key: fetched(value) for key, value in kwargs.items()}
    if (size := sum(array.nbytes for array in arrays.values())) > _QUIET_BYTES:
        warnings.warn(
            f"{name} does not run on the server with these arguments, so it fetched"
            f" {size / 2**20:.1f} MiB; select less first, or fetch with numpy() to say that you"
            " mean it",
            DownloadWarning,
            stacklevel=_callers_level(),
        )
    try:
        return function(*args, **kwargs)
    except ValueError as error:
        if "read-only" not in str(error) and "writeable" not in str(error):
            raise
        raise only_a_copy(name) from error


def only_a_copy(name: str) -> DtypeError:
    return DtypeError(
        f"{name} would change only a fetched copy; assign to the tensor, as in t[i] = value"
    )


def _callers_level() -> int:
    """The `stacklevel` of the nearest frame outside this package."""
    level, frame = 0, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    return level
