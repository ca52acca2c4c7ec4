"""The methods that `Tensor` and `AsyncTensor` share."""

import contextlib
import re
from collections.abc import Callable, Coroutine, Iterator, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeAlias, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from tensift import _operations as ops
from tensift._arrays import TensorLike, dtype_to_wire
from tensift._errors import DtypeError, InvalidValueError, error_for
from tensift._lazy import Lazy
from tensift._ndarray import ArrayMethods
from tensift._operands import as_tuple, tensor
from tensift._operators import Operators
from tensift._records import Resident
from tensift._remote import remote
from tensift._routines import ROUTINES
from tensift._session import CallOptions, RequestOptions
from tensift._variables import Variable
from tensift._writes import Write, append_step

# A shape, or some axes: one integer or several.
Axes: TypeAlias = int | Sequence[int]
T = TypeVar("T")


class TopK(NamedTuple, Generic[T]):
    """What `topk` returns."""

    values: T
    indices: T


class Coordinates(Lazy):
    """With `tuple` as a last base, makes a lazy tensor pass for the tuple of its rows.

    An index of NumPy's unpacks whatever derives from tuple by iterating over it. It would take any
    other array of coordinates for row numbers.
    """

    def __new__(cls, variable: Variable) -> Self:
        # For code that reads a tuple without iterating, to fail on and not take for `x[()]`.
        self: Self = tuple.__new__(cls, ["write tuple(mask.nonzero()) here"])  # type: ignore[type-var]
        return self

    def __iter__(self: Any) -> Iterator[Any]:
        return (self[row] for row in range(self._header()[1][0]))

    def __add__(self: Any, other: TensorLike) -> Any:
        return (*self, *other) if isinstance(other, tuple) else self._kind.__add__(self, other)

    def __radd__(self: Any, other: TensorLike) -> Any:
        return (*other, *self) if isinstance(other, tuple) else self._kind.__radd__(self, other)


class BaseTensor(Operators, ArrayMethods):
    _coordinates: Callable[[Variable], Any]  # This class, with `Coordinates`.

    @property
    def name(self) -> str | None:
        """The name of a resident tensor; None for an expression."""
        handle = self._variable.handle
        return handle.name if handle else None

    def __repr__(self) -> str:
        return f"<tensift.{self._kind.__name__} {self._node if self.name is None else self.name!r}>"

    @remote
    async def numpy(self, **options: Unpack[CallOptions]) -> NDArray[Any]:
        """Runs the expression and fetches its elements, in one request."""
        array: NDArray[Any] = await self._session.fetch(self._node, options, as_numpy=True)
        return array

    @remote
    async def item(self, *index: Any, **options: Unpack[RequestOptions]) -> Any:
        """The only element, as a Python number. A larger tensor is refused, and not fetched.

        As in NumPy, it also takes an element's flat position, or its coordinates.
        """
        element: Any = self
        if len(index) == 1 and not isinstance(index[0], tuple):
            element = ops.getitem(ops.reshape(self, -1), index)
        elif index:
            element = ops.getitem(self, index[0] if len(index) == 1 else index)
        try:
            array = await self._session.fetch(ops.reshape(element, ()), options, as_numpy=True)
        except InvalidValueError as error:
            if not (
                shape := re.search(r"x shape (.*) has .* cannot become shape \(\)$", str(error))
            ):
                raise
            raise error_for(
                error.reason,
                f"only a tensor with one element is a number or a truth value, and this has shape"
                f" {shape[1]}; for masks write (a < t) & (t < b), m.any() or m.all()",
            ) from None
        return array.item()

    @remote
    def write(
        self,
        index: Any,
        value: TensorLike,
        *,
        if_version: int | None = None,
        accumulate: np.ufunc | None = None,
        **options: Unpack[RequestOptions],
    ) -> Coroutine[Any, Any, Resident]:
        """`self[index] = value` on a resident tensor, atomically. Returns it as it is now.

        Args:
            if_version: Refuse unless the tensor has this version.
            accumulate: With `np.add`, do `np.add.at(self, index, value)`. `np.multiply`,
                `np.minimum` and `np.maximum` work too.
        """
        name = self._resident_name("write to")
        write = self._assignment(index, value, if_version, accumulate)
        return write.call(options, lambda outcome: outcome.reply().residents[name])

    @remote
    def append(
        self, rows: TensorLike, *, if_version: int | None = None, **options: Unpack[RequestOptions]
    ) -> Coroutine[Any, Any, slice]:
        """Adds rows to the end of a resident tensor, atomically. Returns where they landed.

        Args:
            rows: Of the tensor's shape but for the first axis. They are cast as an assignment's
                value is.
            if_version: Refuse unless the tensor has this version.
        """
        name = self._resident_name("append to")
        write = Write(self._session, [append_step(self._session, name, rows, if_version)])
        return write.call(options, lambda outcome: outcome.reply().appended[name])

    @remote
    async def copy(self, order: str = "K", **options: Unpack[RequestOptions]) -> Self:
        """A snapshot, taken now, that nobody's writes change. A large one stays on the server.

        `order` is NumPy's. It concerns only the layout in memory, so it has no effect here.
        """
        terms = self._session.terms(**options)
        async with self._session.turn([self._node], terms):
            return type(self)(
                Variable(self._session, await self._session.snapshot(self._node, terms))
            )

    @remote
    async def describe(self, *, timeout: float | None = None) -> Resident:
        """`Client.describe` for this resident tensor."""
        name, terms = self._resident_name("describe"), self._session.terms(timeout)
        return await self._session.manage("DescribeTensor", name, terms)

    @remote
    async def save(self, *, timeout: float | None = None) -> Resident:
        """`Client.save` for this resident tensor."""
        name, terms = self._resident_name("save"), self._session.terms(timeout)
        return await self._session.manage("SaveTensor", name, terms)

    def getitem(self, index: Any) -> Self:
        """`self[index]`, lazily."""
        part = self._view(ops.getitem(self, index))
        part._variable.is_array = any(item is ... for item in as_tuple(index))
        return part

    __getitem__ = getitem

    def setitem(self, index: Any, value: TensorLike) -> Self:
        """`Client.setitem`, lazily. This tensor does not change."""
        return self._then(ops.setitem(self, index, value))

    def masked_select(
        self, mask: TensorLike, start_axis: int | None = None, vmap_axes: Axes = ()
    ) -> Self:
        """`Client.masked_select`, lazily."""
        return self._then(ops.masked_select(self, mask, start_axis, vmap_axes))

    def masked_select_grad(
        self, mask: TensorLike, x_shape: Axes, start_axis: int | None = None, vmap_axes: Axes = ()
    ) -> Self:
        """`Client.masked_select_grad` with this tensor as `grad`, lazily."""
        return self._then(ops.masked_select_grad(self, mask, x_shape, start_axis, vmap_axes))

    def masked_assign(self, mask: TensorLike, value: TensorLike, start_axis: int = 0) -> Self:
        """`Client.masked_assign`, lazily. This tensor does not change."""
        return self._then(ops.masked_assign(self, mask, value, start_axis))

    def masked_fill(self, mask: TensorLike, value: TensorLike) -> Self:
        """`Client.masked_fill`, lazily. This tensor does not change."""
        return self._then(ops.masked_fill(self, mask, value))

    def masked_scatter(self, mask: TensorLike, source: TensorLike) -> Self:
        """`Client.masked_scatter`, lazily. This tensor does not change."""
        return self._then(ops.masked_scatter(self, mask, source))

    def reshape_like(
        self,
        like: TensorLike,
        lhs_begin: int | None = None,
        lhs_end: int | None = None,
        rhs_begin: int | None = None,
        rhs_end: int | None = None,
    ) -> Self:
        """`Client.reshape_like`, lazily."""
        return self._view(ops.reshape_like(self, like, lhs_begin, lhs_end, rhs_begin, rhs_end))

    def reshape(self, shape: Axes, *more: int, order: str = "C") -> Self:
        """`Client.reshape`, lazily. Takes `reshape(2, 3)` as well as `reshape((2, 3))`."""
        if order != "C":
            return self._view(tensor("x", self._fetch_for("reshape", shape, *more, order=order)))
        return self._view(ops.reshape(self, (shape, *more) if more else shape))

    def broadcast_to(self, shape: Axes) -> Self:
        """`Client.full` with this tensor as the value, lazily."""
        return self._view(ops.full(shape, self, None))

    def where(self, mask: TensorLike, other: TensorLike) -> Self:
        """This tensor where the mask is true and `other` elsewhere, lazily, as in PyTorch."""
        return self._then(ops.where(mask, self, other))

    def nonzero(self) -> Self:
        """`Client.nonzero`, lazily, as one tensor with a row for each axis.

        In an index, NumPy's own too, it stands for the tuple of its rows.
        """
        rows: Self = self._coordinates(Variable(self._session, ops.nonzero(self)))
        return rows

    def count_nonzero(self, axis: Axes | None = None) -> Self:
        """`Client.count_nonzero`, lazily."""
        return self._then(ops.count_nonzero(self, axis))

    def topk(self, k: int, axis: int | None = -1, largest: bool = True) -> TopK[Self]:
        """The k largest elements along an axis, from the largest down, and their positions there.

        Elements that tie keep their order, and NaN comes last. An `axis` of None means all the
        elements. Without `largest` it gives the smallest, from the smallest up.
        """
        topk = ROUTINES["topk"]
        return TopK(*map(self._then, topk.steps(topk.bind((self, k, axis, largest), {}))))

    def cast(self, dtype: Any) -> Self:
        """`Client.cast`, lazily."""
        return self._then(ops.cast(self, dtype))

    def astype(self, dtype: Any, *, copy: bool = True, **options: Any) -> Any:
        """`cast`. With NumPy's other options, or a dtype that the server lacks, it fetches."""
        with contextlib.suppress(DtypeError):
            if not copy and dtype_to_wire(dtype) == dtype_to_wire(self._dtype()):
                return self
            if not options:
                return self.cast(dtype)
        return self._fetch_for("astype", dtype, **options)

    def isnan(self) -> Self:
        """A lazy mask of the NaNs."""
        return self._then(ops.elementwise("isnan", self))

    def isfinite(self) -> Self:
        """A lazy mask of the elements that are neither NaN nor infinite."""
        return self._then(ops.elementwise("isfinite", self))
