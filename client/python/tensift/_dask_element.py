"""One element of a Dask array's block."""

import operator
from typing import Any, Self

import dask.array as da
import numpy as np

from tensift import _operations as ops
from tensift._arrays import is_sendable
from tensift._blocking import Tensor
from tensift._dask_blocks import homes_of, task
from tensift._dask_index import computed
from tensift._dask_operators import on_server, with_operators
from tensift._read_only import ReadOnlyArray, plain, read_only


@with_operators
class Element(ReadOnlyArray):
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

    # These two also take what no ufunc does, such as text.
    __eq__, __ne__ = da.Array.__eq__, da.Array.__ne__

    def __getitem__(self, index: Any) -> Any:
        return self._base()[index]

    def reshape(self, *shape: Any, **options: Any) -> Any:
        """As Dask's."""
        return self._base().reshape(*shape, **options)

    def _base(self) -> Any:
        """NumPy makes views of a 0-d array, and copies of a number."""
        return read_only(self) if self._block._variable.is_array else plain(self)

    def __array_ufunc__(self, numpy_ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        is_plain_call = method == "__call__" and not kwargs
        if is_plain_call and all(map(self._is_at_hand, inputs)) and on_server(numpy_ufunc, inputs):
            operands = (x._block if isinstance(x, Element) else x for x in inputs)
            block = self._block._then(ops.elementwise(numpy_ufunc.__name__, *operands))
            return self.of(block, block.dtype)
        return plain(self).__array_ufunc__(numpy_ufunc, method, *map(plain, inputs), **kwargs)

    def _is_at_hand(self, value: Any) -> bool:
        """Whether it is a number that this element's server has, or can be sent."""
        if isinstance(value, Element):
            return homes_of([value._block]) == homes_of([self._block])
        is_number = np.isscalar(value) or (type(value) is np.ndarray and value.ndim == 0)
        return is_number and is_sendable(np.asarray(value).dtype)

    def _update(self, name: str, ufunc: np.ufunc | None, other: Any) -> Any:
        """The in-place form of an operator. As for NumPy's scalars, it gives a new number."""
        if np.ndim(other) == 0 and not self._is_at_hand(other):
            other = computed(other)
        return getattr(operator, f"__{name}__")(self, other)
