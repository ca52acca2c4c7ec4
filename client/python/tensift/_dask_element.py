"""One element of a Dask array's block."""

from collections.abc import Callable
from typing import Any, Self

import dask.array as da
import numpy as np

from tensift import _operations as ops
from tensift._blocking import Tensor
from tensift._dask_blocks import task


def _in_place(ufunc: str) -> Callable[["Element", Any], Any]:
    def apply(self: "Element", other: Any) -> Any:
        if not isinstance(other, int | float | np.integer | np.floating) or self.dtype.kind == "c":
            return NotImplemented
        block = self._block._then(ops.elementwise(ufunc, self._block, other))
        return Element.of(block, block.dtype)

    return apply


class Element(da.Array):
    """A 0-d Dask array that remembers its expression, so that `d[i, j] += 1` is atomic."""

    __slots__ = ("_block",)
    _block: Tensor

    @classmethod
    def of(cls, block: Tensor, dtype: np.dtype[Any]) -> Self:
        array = da.from_delayed(task(Tensor.numpy, block)(), (), dtype)
        element: Self = cls(array.dask, array.name, (), dtype)
        element._block = block
        return element

    def item(self) -> Any:
        """The element, as a Python number."""
        return self._block.item()

    def __format__(self, spec: str) -> str:
        return format(self._block, spec)

    __iadd__, __isub__ = _in_place("add"), _in_place("subtract")
    __imul__, __itruediv__ = _in_place("multiply"), _in_place("divide")
