"""gRPC calls, blocking or on asyncio, behind one interface so that all above it is written once.

Both are coroutines, but the blocking ones never suspend, so `finish` runs them with no event loop.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any, TypeAlias

import grpc

from tensift._errors import Error, InvalidValueError, UnreachableError, error_for
from tensift._wire import SERVICE

# On the clock of `time.monotonic`. None waits for ever.
Deadline: TypeAlias = float | None

_CHANNEL_OPTIONS = (
    # Channels otherwise share a connection, and a new client would inherit an old one's backoff.
    ("grpc.use_local_subchannel_pool", 1),
)


class Transport(ABC):
    """Sends and receives serialised messages."""

    def __init__(self, address: str, token: str | None) -> None:
        token = token and token.strip()  # One read from a file ends in a newline.
        if token and not (token.isascii() and token.isprintable()):
            raise InvalidValueError("the token must be one line of printable ASCII")
        self.address, self.token = address, token
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._channel = grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        self._closed = False

    @abstractmethod
    def finish(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """What a public method returns: the coroutine's result, or the coroutine to await."""

    @abstractmethod
    async def unary(self, method: str, request: bytes, deadline: Deadline) -> bytes: ...

    @abstractmethod
    async def stream(
        self,
        method: str,
        request: bytes | Iterator[bytes],
        deadline: Deadline,
        receive: Callable[[bytes], None],
    ) -> None:
        """Hands each message of the reply to `receive`, and cancels the call if that raises."""

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    def _start(self, kind: Any, method: str, request: Any, deadline: Deadline) -> Any:
        timeout = None if deadline is None else deadline - time.monotonic()
        return kind(f"/{SERVICE}/{method}")(request, timeout=timeout, metadata=self._metadata)

    def _start_stream(self, channel: Any, method: str, request: Any, deadline: Deadline) -> Any:
        kind = channel.unary_stream if isinstance(request, bytes) else channel.stream_stream
        return self._start(kind, method, request, deadline)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        if self._closed:
            raise InvalidValueError("the client is closed")
        try:
            yield
        except grpc.RpcError as failure:
            error = self._explain(failure)
            try:
                raise error from None
            finally:
                error.__context__ = None  # Dask pickles the chain, and gRPC's error holds a lock.

    def _explain(self, failure: Any) -> Error:
        for key, reason in failure.trailing_metadata() or ():
            if key == "tensift-reason":
                return error_for(reason, failure.details())
        if failure.code() == grpc.StatusCode.UNAVAILABLE:
            return UnreachableError(
                f"no tensift server answers at {self.address}; start one with `tensiftd` or"
                f" `./dev serve` ({failure.details()})"
            )
        return error_for(failure.code().name, f"{self.address}: {failure.details()}")


def _drain(call: Any, receive: Callable[[bytes], None]) -> None:
    try:
        for message in call:
            receive(message)
    finally:
        call.cancel()


class BlockingTransport(Transport):
    def finish(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        try:
            coroutine.send(None)
        except StopIteration as done:
            return done.value
        raise AssertionError("a blocking call suspended")

    async def unary(self, method: str, request: bytes, deadline: Deadline) -> bytes:
        with self._calling():
            return bytes(self._start(self._channel.unary_unary, method, request, deadline))

    async def stream(
        self,
        method: str,
        request: bytes | Iterator[bytes],
        deadline: Deadline,
        receive: Callable[[bytes], None],
    ) -> None:
        with self._calling():
            _drain(self._start_stream(self._channel, method, request, deadline), receive)


class AsyncTransport(Transport):
    @cached_property
    def _loop_channel(self) -> Any:
        # A channel belongs to the event loop that it is made in, so it waits for the first call.
        return grpc.aio.insecure_channel(self.address, _CHANNEL_OPTIONS)

    def finish(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return coroutine

    async def unary(self, method: str, request: bytes, deadline: Deadline) -> bytes:
        with self._calling():
            return bytes(
                await self._start(self._loop_channel.unary_unary, method, request, deadline)
            )

    async def stream(
        self,
        method: str,
        request: bytes | Iterator[bytes],
        deadline: Deadline,
        receive: Callable[[bytes], None],
    ) -> None:
        with self._calling():
            if not isinstance(request, bytes):
                return await self._upload(method, request, deadline, receive)
            call = self._start_stream(self._loop_channel, method, request, deadline)
            try:
                async for message in call:
                    receive(message)
            finally:
                call.cancel()

    async def _upload(
        self,
        method: str,
        request: Iterator[bytes],
        deadline: Deadline,
        receive: Callable[[bytes], None],
    ) -> None:
        # When a server refuses in mid-upload, grpc.aio replaces its status with INTERNAL. A
        # blocking call keeps it, and its thread also takes the copying off the event loop.
        call = self._start_stream(self._channel, method, request, deadline)
        thread = ThreadPoolExecutor(1, "tensift-upload")
        try:
            await asyncio.wrap_future(thread.submit(_drain, call, receive))
        finally:
            call.cancel()
            thread.shutdown(wait=False)

    async def aclose(self) -> None:
        self.close()
        await self._loop_channel.close()
