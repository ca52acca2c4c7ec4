"""Between the caller's arrays, NumPy's or PyTorch's, and the dtypes that the server has."""

import sys
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from tensift import _wire
from tensift._errors import DtypeError, Error, converting

# A NumPy array, or a PyTorch tensor if an operand was one.
Array: TypeAlias = Any
# Whatever `numpy.asarray` takes, a PyTorch tensor, or a lazy tensor.
TensorLike: TypeAlias = Any
TorchDevice: TypeAlias = Any

# NumPy lacks these. Importing ml_dtypes also teaches it their names.
BFLOAT16, FLOAT8_E4M3FN, FLOAT8_E5M2 = ML_DTYPES = tuple(
    map(np.dtype, (ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2))
)

_DTYPES: dict[int, np.dtype[Any]] = {
    number: np.dtype(name.removeprefix("DTYPE_").lower())
    for name, number in _wire.enum_numbers("Tensor", "dtype").items()
}
_NUMBERS = {
    dtype.newbyteorder(order): number for number, dtype in _DTYPES.items() for order in ("<", ">")
}


def dtype_from_wire(number: int) -> np.dtype[Any]:
    if number not in _DTYPES:
        raise Error(f"the server sent dtype number {number}; this package is too old to know it")
    return _DTYPES[number]


def dtype_to_wire(dtype: Any, what: str = "dtype") -> int:
    """Takes whatever `numpy.dtype` does, and PyTorch's dtypes."""
    if not isinstance(dtype, np.dtype):
        with converting(what):
            dtype = np.dtype(_numpy_name(dtype) if _is_torch(dtype, "dtype") else dtype)
    if dtype not in _NUMBERS:
        known = ", ".join(dtype.name for dtype in _DTYPES.values())
        raise DtypeError(f"{what}: tensift has no dtype {dtype}; it has {known}")
    return _NUMBERS[dtype]


def is_sendable(dtype: np.dtype[Any]) -> bool:
    return dtype in _NUMBERS


def is_plain(value: object) -> bool:
    """Whether a local value has a dtype of the server's, and no rules of its own for ufuncs."""
    if type(value) is not np.ndarray and hasattr(value, "__array_ufunc__"):
        return False
    return is_sendable(to_numpy(value, "operand").dtype)


def _is_torch(value: object, kind: str = "Tensor") -> bool:
    # Whoever holds a tensor has imported PyTorch, so nobody else pays for importing it.
    return isinstance(value, getattr(sys.modules.get("torch"), kind, ()))


def _numpy_name(torch_dtype: Any) -> str:
    return str(torch_dtype).removeprefix("torch.")


def torch_device(value: object) -> TorchDevice:
    """Where a PyTorch tensor is; None for anything else."""
    return getattr(value, "device", None) if _is_torch(value) else None


def _check_plain(array: NDArray[Any], what: str) -> None:
    """Refuses a kind of array that means more than its elements."""
    kind = type(array)
    if isinstance(array, np.ma.MaskedArray):
        if np.ma.is_masked(array):
            raise DtypeError(
                f"{what} is a masked array, and its mask would be lost; pass its filled(...)"
            )
    elif isinstance(array, np.matrix) or kind.__array_ufunc__ is not np.ndarray.__array_ufunc__:
        raise DtypeError(
            f"{what} is a {kind.__name__}, whose operators are not an array's;"
            " pass numpy.asarray() of it"
        )


def to_numpy(value: TensorLike, what: str) -> NDArray[Any]:
    """Shares the value's memory where it can."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, np.ndarray):
        _check_plain(value, what)
    with converting(what):
        if not _is_torch(value):
            return np.asarray(value)
        for dtype in ML_DTYPES:  # PyTorch does not know them as NumPy's.
            if _numpy_name(value.dtype) == dtype.name:
                integer = getattr(sys.modules["torch"], f"int{8 * dtype.itemsize}")
                return to_numpy(value.detach().resolve_neg().view(integer), what).view(dtype)
        return np.asarray(value.numpy(force=True))


def to_torch(array: NDArray[Any], device: TorchDevice) -> Array:
    torch = sys.modules["torch"]
    if array.dtype in ML_DTYPES:
        bits = to_torch(array.view(f"i{array.itemsize}"), device)
        return bits.view(getattr(torch, array.dtype.name))
    return torch.from_numpy(array).to(device)


class Destination:
    """Where an output goes: a new array, or the caller's `out`."""

    def __init__(self, out: Array = None, device: TorchDevice = None) -> None:
        if not (out is None or isinstance(out, np.ndarray) or _is_torch(out)):
            raise DtypeError(f"out must be an array, not {type(out).__name__}")
        self._out = out
        self._device = device

    @property
    def is_callers(self) -> bool:
        return self._out is not None

    def open(
        self, dtype: np.dtype[Any], shape: tuple[int, ...], memory: _wire.Bytes | None = None
    ) -> NDArray[Any]:
        """The contiguous array to fill: `out` itself if its memory can take the wire's bytes.

        A new one lies in `memory`, if that is given.
        """
        if self._out is not None and (direct := self._check_out(dtype, shape)) is not None:
            self._staged, self._array = False, direct
        else:
            self._staged, self._array = True, np.ndarray(shape, dtype.newbyteorder("<"), memory)
        return self._array

    def close(self) -> Array:
        """The result, once the array from `open` is full."""
        if self._out is None:
            return self._array if self._device is None else to_torch(self._array, self._device)
        if _is_torch(self._out):
            # Even if filled directly: a copy onto itself is free, and tells autograd of the write.
            source = to_torch(self._array, "cpu") if self._staged else self._out.detach()
            self._out.detach().copy_(source)
        elif self._staged:
            self._out[...] = self._array
        return self._out

    def _check_out(self, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any] | None:
        out = self._out
        if dtype_from_wire(dtype_to_wire(out.dtype, "out")) != dtype:
            raise DtypeError(f"out has dtype {out.dtype}, but the result has {dtype}")
        with converting("out"):
            if tuple(out.shape) != shape:
                raise ValueError(f"it has shape {tuple(out.shape)}, but the result has {shape}")
            if _is_torch(out) and (out.device.type != "cpu" or out.is_conj() or out.is_neg()):
                return None
            array = to_numpy(out, "out")
            if not array.flags.writeable:
                raise ValueError("it is read-only")
        return (
            array if array.flags.c_contiguous and array.dtype == dtype.newbyteorder("<") else None
        )
