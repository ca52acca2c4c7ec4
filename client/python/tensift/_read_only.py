"""A Dask array that refuses the writes which would change only its graph, or a fetched copy."""

from collections.abc import Callable
from typing import Any, NoReturn, Self

import dask.array as da
import numpy as np

from tensift._dask_index import index_fetched
from tensift._errors import DtypeError
from tensift._fallback import WRITERS
from tensift._row_blocks import as_items, is_basic

# NumPy's results of these are views of their arguments, or can be.
_VIEWS = [
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_to",
    "diagonal",
    "dsplit",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "hsplit",
    "imag",
    "matrix_transpose",
    "moveaxis",
    "ravel",
    "real",
    "real_if_close",
    "reshape",
    "rollaxis",
    "rot90",
    "sliding_window_view",
    "split",
    "squeeze",
    "swapaxes",
    "transpose",
    "trim_zeros",
    "unstack",
    "vsplit",
]


def _refuse(write: str) -> NoReturn:
    raise DtypeError(
        f"{write} would not reach the servers; assign to the array itself, as in d[i, j] = value,"
        " or to a copy()"
    )


def _view(method: Callable[..., Any]) -> Callable[..., Any]:
    """For a method whose result in NumPy would pass writes on to the array."""
    return lambda self, *args, **kwargs: read_only(method(plain(self), *args, **kwargs))


class ReadOnlyArray(da.Array):
    __slots__ = ()

    ravel = _view(da.Array.ravel)
    reshape = _view(da.Array.reshape)
    squeeze = _view(da.Array.squeeze)
    swapaxes = _view(da.Array.swapaxes)
    transpose = _view(da.Array.transpose)
    view = _view(da.Array.view)
    real = property(_view(da.real))
    imag = property(_view(da.imag))

    # Dask answers these with the array itself where it can, and NumPy with a copy.
    def __pos__(self) -> Any:
        return plain(self)

    def flatten(self) -> Any:
        """As Dask's."""
        return plain(self).ravel()

    def repeat(self, repeats: Any, axis: int | None = None) -> Any:
        """As Dask's."""
        return plain(self).repeat(repeats, axis)

    # And NumPy answers these with the array itself where it can.
    def astype(self, dtype: Any, **kwargs: Any) -> Any:
        """As Dask's."""
        unchanged = not kwargs.get("copy", True) and np.dtype(dtype) == self.dtype
        return self if unchanged else plain(self).astype(dtype, **kwargs)

    def conj(self) -> Any:
        """As Dask's."""
        return plain(self).conj() if self.dtype.kind == "c" else self

    def __getitem__(self, index: Any) -> Any:
        items = tuple(map(plain, as_items(index)))
        return like_numpy(index_fetched(plain(self), items), items)

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def copy(self) -> Any:
        """A snapshot, taken now, that nobody's writes change."""
        return plain(self).persist()

    def __copy__(self) -> Any:
        return self.copy()

    def __setitem__(self, index: Any, value: Any) -> None:
        _refuse("an assignment to what NumPy would have made a view")

    def __setattr__(self, name: str, value: Any) -> None:
        # Every Dask function fills its `out` by replacing these two.
        if name in ("_chunks", "dask") and hasattr(self, "_meta"):
            _refuse("out=")
        super().__setattr__(name, value)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if isinstance(kwargs.get("out"), ReadOnlyArray):
            _refuse("out=")
        if func in WRITERS and args and isinstance(args[0], ReadOnlyArray):
            _refuse(f"numpy.{func.__name__}")
        if func is np.copy:
            return self.copy()
        result = plain(self).__array_function__(
            func,
            [da.Array if issubclass(kind, da.Array) else kind for kind in types],
            tuple(map(plain, args)),
            kwargs,
        )
        return _as_view(result) if self._gives_view(func, args) else result

    def _gives_view(self, func: Any, args: Any) -> bool:
        if func is np.einsum and len(args) == 2 and isinstance(args[0], str):
            stand_in = np.zeros((1,) * self.ndim)
            return bool(np.may_share_memory(np.einsum(args[0], stand_in), stand_in))
        return func.__name__ in _VIEWS

    def compute_chunk_sizes(self) -> Self:
        """As Dask's."""
        super().__setattr__("_chunks", plain(self).compute_chunk_sizes().chunks)
        return self


def read_only(array: da.Array) -> ReadOnlyArray:
    return ReadOnlyArray(array.dask, array.name, array.chunks, array.dtype)  # type: ignore[no-untyped-call]


def _as_view(result: Any) -> Any:
    if isinstance(result, list | tuple):
        return type(result)(map(_as_view, result))
    if isinstance(result, np.ndarray):  # Dask lacks the function, and has fetched the array.
        result = result.view()
        result.flags.writeable = False
    return read_only(result) if isinstance(result, da.Array) else result


def like_numpy(part: da.Array, items: tuple[Any, ...]) -> da.Array:
    """The result of an index: read-only if NumPy's would have been a view."""
    return read_only(part) if all(map(is_basic, items)) else part


def plain(value: Any) -> Any:
    if not isinstance(value, ReadOnlyArray):
        return value
    return da.Array(value.dask, value.name, value.chunks, value.dtype)
