"""The client and the lazy tensor for asyncio."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NoReturn, Self, TypeVar, Unpack

import numpy as np

from tensift._arrays import TensorLike
from tensift._client import BaseClient
from tensift._errors import DtypeError
from tensift._graph import Node
from tensift._remote import Awaiting
from tensift._session import RequestOptions
from tensift._tensor import BaseTensor, Coordinates
from tensift._transport import AsyncTransport, Terms
from tensift._watch import AsyncWatch

T = TypeVar("T")


class AsyncTensor(BaseTensor, Awaiting):
    """`Tensor` for asyncio. Expressions are built in the same way, and what runs is awaited.

    A statement cannot be awaited, so `t[m] += 1` is spelled `await t.write(m, t[m] + 1)`.
    """

    @property
    async def dtype(self) -> np.dtype[Any]:
        """`await t.dtype` asks the server, which sends no element."""
        return await self._ask(self._session.dtype)

    @property
    async def shape(self) -> tuple[int, ...]:
        """`await t.shape` asks the server, which sends no element."""
        return (await self._ask(self._session.header))[1]

    async def _ask(self, question: Callable[[Node, Terms], Awaitable[T]]) -> T:
        terms = self._session.terms()
        async with self._session.turn([self._node], terms):
            return await question(self._node, terms)

    def _check_statement(self) -> NoReturn:
        raise DtypeError("a write must be awaited: await t.write(index, value)")

    def _refuse_read(self, *arguments: object, **keywords: object) -> NoReturn:
        raise DtypeError("fetching must be awaited: await t.numpy() or await t.item()")

    __array__ = __bool__ = __index__ = __iter__ = _refuse_read


class _AsyncCoordinates(Coordinates, AsyncTensor, tuple[Any, ...]):  # type: ignore[misc]
    pass


AsyncTensor._kind, AsyncTensor._coordinates = AsyncTensor, _AsyncCoordinates


class AsyncClient(BaseClient[AsyncTensor, AsyncTransport], Awaiting):
    """`Client` for asyncio: the same methods, awaited. Use it from one event loop.

    Cancelling a task cancels its call on the server.
    """

    _tensor_class = AsyncTensor
    _transport_class = AsyncTransport

    async def close(self) -> None:
        """Closes the connection and cancels the calls in flight. Resident tensors stay."""
        await asyncio.to_thread(self._session.leases.close)
        await self._transport.aclose()

    def watch(
        self,
        *values: TensorLike,
        variables: Mapping[str, TensorLike] | None = None,
        **options: Unpack[RequestOptions],
    ) -> AsyncWatch:
        """`Client.watch`, for `async for`."""
        return AsyncWatch(self._session, values, variables, options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __getitem__(self, name: str) -> AsyncTensor:
        """The same as `resident(name)`: a missing name shows at the first use."""
        return self.resident(name)

    __iter__ = None  # Or Python would iterate by calling `__getitem__` with 0, 1, 2, ...
