"""The client and the lazy tensor whose calls block."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any, Self, Unpack, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tensift import _operations as ops
from tensift import _swaps, _xarray
from tensift._arrays import Destination, TensorLike
from tensift._client import BaseClient
from tensift._errors import (
    DtypeError,
    Error,
    InvalidValueError,
    NotFoundError,
)
from tensift._printing import to_text
from tensift._program import Request
from tensift._remote import Blocking
from tensift._session import RequestOptions, Session
from tensift._tensor import BaseTensor, Coordinates
from tensift._transport import BlockingTransport
from tensift._watch import Watch


class Tensor(BaseTensor, Blocking):
    """A resident tensor, from `Client.put` or `client[name]`, or an expression over some.

    Indexing, operators and the operations build expressions and send nothing. `numpy()` runs one
    as a single request. On a resident tensor, `t[index] = value`, `t += value` and
    `t[index] += value` run at once, each atomically.

    An expression is a value, never a view. The thread's own later writes do not change it, and
    after `row = t[0]`, `row += 1` leaves `t` as it was.
    """

    @property
    def dtype(self) -> np.dtype[Any]:
        """Asks the server, which computes nothing. An expression remembers the answer."""
        return self._dtype()

    @property
    def shape(self) -> tuple[int, ...]:
        """As `dtype`, but where elements decide the shape, each use computes the expression."""
        return self._header()[1]

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise DtypeError("a 0-d tensor has no length")
        return shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[row] for row in range(len(self)))

    def __contains__(self, value: TensorLike) -> bool:
        return bool((self == value).count_nonzero())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InvalidValueError("the elements are on the server, so fetching them copies")
        array = np.asarray(self.numpy(), dtype)
        array.flags.writeable = not _xarray.is_taking_values()
        return array

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        # As in NumPy, only a 0-d integer: indexing tries this first, and would lose an axis.
        with contextlib.suppress(InvalidValueError):
            if isinstance(number := self._number(), np.integer):
                return int(number)
        raise DtypeError("only a 0-d tensor of integers is an index")

    def __hash__(self) -> int:
        with contextlib.suppress(InvalidValueError):
            if self.name is None and (number := self._number()) is not None:
                return hash(number)
        raise DtypeError("only a 0-d expression is hashable")

    def __mul__(self, other: TensorLike) -> Self:
        return cast("Self", other * int(self)) if self._repeats(other) else super().__mul__(other)

    def __rmul__(self, other: TensorLike) -> Self:
        return cast("Self", other * int(self)) if self._repeats(other) else super().__rmul__(other)

    def _repeats(self, other: object) -> bool:
        """Whether this is an integer, and `other` something that Python multiplies by repeating."""
        is_sequence = type(other) in (list, tuple, str, bytes)
        return is_sequence and self._is_scalar() and self.dtype.kind in "iu"

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._element(), digits)

    def __format__(self, spec: str) -> str:
        return format(self._element(), spec) if spec else str(self)

    def __str__(self) -> str:
        return to_text(self)

    def _element(self) -> Any:
        return self.reshape(()).numpy()[()]

    def _number(self) -> Any:
        """The element if the tensor is 0-d, else None. One of many elements is refused."""
        request = Request([(ops.reshape(self, ()), Destination())], shapes=[self._node])
        outcome = self._session.block_on(Session.run, request)
        return None if outcome.header(request.shapes[0])[1] else outcome.reply().outputs[0][()]

    def __repr__(self) -> str:
        if self.name is None:
            return super().__repr__()
        try:
            found = self.describe(timeout=1)  # A debugger must not hang on a silent server.
        except Error as error:
            return f"<tensift.Tensor {self.name!r}: {error.reason}>"
        return (
            f"<tensift.Tensor {self.name!r}: {found.dtype} {found.shape} on {found.device},"
            f" version {found.version}>"
        )


class _Coordinates(Coordinates, Tensor, tuple[Any, ...]):  # type: ignore[misc]
    pass


Tensor._kind, Tensor._coordinates = Tensor, _Coordinates


class Client(BaseClient[Tensor, BlockingTransport], Blocking):
    """A connection to one server, which any number of threads may share.

    The operations take array-likes and lazy tensors, leave them unchanged, and return a NumPy
    array, or a PyTorch tensor if an operand was one. Each also takes these keywords:

    - `out`: an array with the result's dtype and shape, to fill and return. It may be an operand.
    - `device` and `timeout`: as for the client, for this call.
    - `headers`: sent with the call. The server logs "x-request-id" and "traceparent".

    Every refusal is a `tensift.Error`, and also the built-in exception that NumPy would raise.
    """

    _tensor_class = Tensor
    _transport_class = BlockingTransport

    def close(self) -> None:
        """Closes the connection and cancels the calls in flight. Resident tensors stay."""
        self._session.leases.close()
        self._transport.close()

    def watch(
        self,
        *values: TensorLike,
        variables: Mapping[str, TensorLike] | None = None,
        **options: Unpack[RequestOptions],
    ) -> Watch:
        """What `execute(*values)` returns now, and again whenever a tensor that it reads changes.

        Each answer is the newest state when it is asked for, so a slow loop skips some. The wait
        for one outlasts a restart of the server. `timeout` bounds each wait; the client's own
        bounds only the first. In place of the values it takes a text, with `variables`.
        """
        return Watch(self._session, values, variables, options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getitem__(self, name: str) -> Tensor:
        """The resident tensor of that name. Raises NotFoundError, a KeyError, if there is none."""
        self.describe(name)
        _swaps.note_lookup(handle := self.resident(name))
        return handle

    def __setitem__(self, name: str, x: TensorLike) -> None:
        _swaps.assign(self._session, name, x)

    def __delitem__(self, name: str) -> None:
        self.delete(name)

    def __contains__(self, name: str) -> bool:
        try:
            self.describe(name)
        except NotFoundError:
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        return (resident.name for resident in self.list())
