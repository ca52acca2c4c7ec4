"""The methods that `Tensor` and `AsyncTensor` share."""

from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from tensift import _operations as ops
from tensift._arrays import TensorLike
from tensift._errors import DtypeError, InvalidValueError
from tensift._graph import Expression, Load, Node
from tensift._records import Resident
from tensift._session import CallOptions, RequestOptions, Session, remote, store_step

# A shape, or some axes: one integer or several.
Axes: TypeAlias = int | Sequence[int]

TensorT = TypeVar("TensorT", bound="BaseTensor")


def _unary(ufunc: str) -> Callable[[TensorT], TensorT]:
    return lambda self: self._then(ops.elementwise(ufunc, self))


def _binary(ufunc: str) -> Callable[[TensorT, TensorLike], TensorT]:
    return lambda self, other: self._then(ops.elementwise(ufunc, self, other))


def _reflected(ufunc: str) -> Callable[[TensorT, TensorLike], TensorT]:
    return lambda self, other: self._then(ops.elementwise(ufunc, other, self))


def _in_place(ufunc: str) -> Callable[[TensorT, TensorLike], TensorT]:
    def apply(self: TensorT, other: TensorLike) -> TensorT:
        step = ops.elementwise(ufunc, self, other, in_place=True)
        # In `t[m] += 1` this is `t[m]`, and Python hands the result on to `t.__setitem__`.
        if not isinstance(self._node, Load):
            return self._then(step)
        self._replace_now(step)
        return self

    return apply


class BaseTensor(Expression):
    def __init__(self, session: Session, node: Node) -> None:
        self._session, self._node = session, node

    def _then(self, node: Node) -> Self:
        node.snapshot()
        return type(self)(self._session, node)

    def _replace_now(self, node: Node) -> None:
        """Stores the node's value under this tensor's name, for a statement such as `t += 1`."""
        raise NotImplementedError

    def _resident_name(self, action: str) -> str:
        if not isinstance(self._node, Load):
            raise DtypeError(
                f"cannot {action} a lazy expression, which is a value and no view of a resident"
                " tensor; write t[i, j] for t[i][j], or keep the expression with put()"
            )
        return self._node.name

    async def _replace(self, node: Node, if_version: int | None, **options: Any) -> Resident:
        name = self._resident_name("write to")
        reply = await self._session.execute([], [store_step(name, node, if_version)], **options)
        return reply.residents[name]

    async def _header(self) -> tuple[np.dtype[Any], tuple[int, ...]]:
        return await self._session.header(self._node, self._session.terms(None))

    @property
    def name(self) -> str | None:
        """The name of a resident tensor; None for an expression."""
        return self._node.name if isinstance(self._node, Load) else None

    def __repr__(self) -> str:
        return f"<tensift.{type(self).__name__} {self._node!r}>"

    @remote
    async def numpy(self, **options: Unpack[CallOptions]) -> NDArray[Any]:
        """Runs the expression and fetches its elements, in one request."""
        array: NDArray[Any] = await self._session.fetch(self._node, options, as_numpy=True)
        return array

    @remote
    async def item(self, **options: Unpack[RequestOptions]) -> Any:
        """The only element, as a Python number. A larger tensor is refused, and not fetched."""
        try:
            array = await self._session.fetch(ops.reshape(self, ()), options, as_numpy=True)
        except InvalidValueError as error:
            error.add_note("Only a tensor with one element is a number or a truth value.")
            raise
        return array.item()

    @remote
    async def write(
        self,
        index: Any,
        value: TensorLike,
        *,
        if_version: int | None = None,
        **options: Unpack[RequestOptions],
    ) -> Resident:
        """`self[index] = value` on a resident tensor, atomically. Returns it as it is now.

        Args:
            if_version: Refuse unless the tensor has this version.
        """
        return await self._replace(ops.setitem(self, index, value), if_version, **options)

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
        return self._then(ops.getitem(self, index))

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
        return self._then(ops.reshape_like(self, like, lhs_begin, lhs_end, rhs_begin, rhs_end))

    def reshape(self, shape: Axes, *more: int) -> Self:
        """`Client.reshape`, lazily. Takes `reshape(2, 3)` as well as `reshape((2, 3))`."""
        return self._then(ops.reshape(self, (shape, *more) if more else shape))

    def broadcast_to(self, shape: Axes) -> Self:
        """`Client.full` with this tensor as the value, lazily."""
        return self._then(ops.full(shape, self, None))

    def where(self, mask: TensorLike, other: TensorLike) -> Self:
        """This tensor where the mask is true and `other` elsewhere, lazily, as in PyTorch."""
        return self._then(ops.where(mask, self, other))

    def nonzero(self) -> Self:
        """`Client.nonzero`, lazily, as one tensor with a row for each axis."""
        return self._then(ops.nonzero(self))

    def count_nonzero(self, axis: Axes | None = None) -> Self:
        """`Client.count_nonzero`, lazily."""
        return self._then(ops.count_nonzero(self, axis))

    def cast(self, dtype: Any) -> Self:
        """`Client.cast`, lazily."""
        return self._then(ops.cast(self, dtype))

    astype = cast

    def isnan(self) -> Self:
        """A lazy mask of the NaNs."""
        return self._then(ops.elementwise("isnan", self))

    def isfinite(self) -> Self:
        """A lazy mask of the elements that are neither NaN nor infinite."""
        return self._then(ops.elementwise("isfinite", self))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        """Keeps `np.isnan(t)` and `array < t` lazy. What the server lacks runs here, on a copy."""
        if method == "__call__" and ufunc.__name__ in ops.UFUNCS and not kwargs:
            return self._then(ops.elementwise(ufunc.__name__, *inputs))
        written = kwargs.get("out", inputs[:1] if method == "at" else ())
        if any(isinstance(value, BaseTensor) for value in written):
            return NotImplemented
        if "where" in kwargs:
            kwargs["where"] = np.asarray(kwargs["where"])
        arrays = (np.asarray(x) if isinstance(x, BaseTensor) else x for x in inputs)
        return getattr(ufunc, method)(*arrays, **kwargs)

    def __eq__(self, other: TensorLike) -> Self:  # type: ignore[override]
        return self._then(ops.elementwise("equal", self, other))

    def __ne__(self, other: TensorLike) -> Self:  # type: ignore[override]
        return self._then(ops.elementwise("not_equal", self, other))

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
    __and__ = _binary("bitwise_and")
    __or__ = _binary("bitwise_or")
    __xor__ = _binary("bitwise_xor")
    __radd__ = _reflected("add")
    __rsub__ = _reflected("subtract")
    __rmul__ = _reflected("multiply")
    __rtruediv__ = _reflected("divide")
    __rand__ = _reflected("bitwise_and")
    __ror__ = _reflected("bitwise_or")
    __rxor__ = _reflected("bitwise_xor")
    __iadd__ = _in_place("add")
    __isub__ = _in_place("subtract")
    __imul__ = _in_place("multiply")
    __itruediv__ = _in_place("divide")
    __iand__ = _in_place("bitwise_and")
    __ior__ = _in_place("bitwise_or")
    __ixor__ = _in_place("bitwise_xor")
