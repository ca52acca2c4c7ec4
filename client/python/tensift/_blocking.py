"""The client and the lazy tensor whose calls block."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tensift._arrays import TensorLike
from tensift._client import BaseClient
from tensift._errors import DtypeError, Error, InvalidValueError, NotFoundError
from tensift._graph import Node
from tensift._session import Blocking
from tensift._tensor import BaseTensor
from tensift._transport import BlockingTransport


class Tensor(BaseTensor, Blocking):
    """A resident tensor, from `Client.put` or `client[name]`, or an expression over some.

    Indexing, operators and the operations build expressions and send nothing. `numpy()` runs one
    as a single request, on the versions that are current then. `t[index] = value`, `t += value` and
    `t[index] += value` run at once, each atomically.

    An expression is a value, never a view: after `row = t[0]`, `row += 1` leaves `t` as it was.
    """

    @property
    def dtype(self) -> np.dtype[Any]:
        """Asks the server, which computes an expression but sends none of its elements."""
        dtype: np.dtype[Any] = self._session.transport.finish(self._header())[0]
        return dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """Asks the server, as `dtype` does."""
        return tuple(self._session.transport.finish(self._header())[1])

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

    def __setitem__(self, index: Any, value: TensorLike) -> None:
        self.write(index, value)

    def _replace_now(self, node: Node) -> None:
        self._session.transport.finish(self._replace(node, None))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InvalidValueError("the elements are on the server, so fetching them copies")
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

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
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getitem__(self, name: str) -> Tensor:
        """The resident tensor of that name. Raises NotFoundError, a KeyError, if there is none."""
        self.describe(name)
        return self.resident(name)

    def __setitem__(self, name: str, x: TensorLike) -> None:
        # `client[name] += 1` has made its write by now, and Python assigns the tensor to itself.
        if not (isinstance(x, Tensor) and x._session is self._session and x.name == name):
            self.put(name, x)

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
