"""gRPC calls, blocking or on asyncio, behind one interface so that all above it is written once.

Both are coroutines, but the blocking ones never suspend, so `finish` runs them with no event loop.
"""

import asyncio
import math
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import grpc

from tensift._endpoint import Endpoint
from tensift._errors import DeadlineError, InvalidValueError
from tensift._failures import Backoff, explain, was_never_sent
from tensift._lender import Lender
from tensift._line import ORDERLY, Line, without_hanging
from tensift._wire import SERVICE

T = TypeVar("T")

_WATCHES_ON_ONE = 64


class Terms(NamedTuple):
    """What all the gRPC calls behind one of the client's calls share."""

    deadline: float | None  # On the clock of `time.monotonic`. None waits for ever.
    headers: tuple[tuple[str, str], ...]
    device: str | None = None
    # Is given each streaming call, which it may cancel.
    began: Callable[[Any], None] | None = None

    def seconds_left(self) -> float | None:
        return None if self.deadline is None else self.deadline - time.monotonic()

    def expires_within(self, seconds: float) -> bool:
        return self.deadline is not None and time.monotonic() + seconds >= self.deadline


@dataclass
class Pace:
    """What a client's uploads know of the link."""

    is_near: bool  # An answer has come so soon that one stream fills it.
    chunks_a_second: float = 0  # In the last one, once any has been slow.
    uploads: set[object] = field(default_factory=set)  # In progress.
    no_parts_until: float = 0  # On the clock of `time.monotonic`.

    def wants_parts(self) -> bool:
        return not self.is_near and time.monotonic() >= self.no_parts_until


class Transport(ABC):
    """Sends and receives serialised messages. Call `unary` and `stream` from inside `persist`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._headers = endpoint.headers()
        self._stubs: dict[tuple[Any, str], Any] = {}
        self._closed = False
        self._was_reached = False
        self._lock = threading.Lock()
        self._watching: dict[Self, int] = {}  # The other connections, and the watches on each.

    @property
    def lender(self) -> Lender:
        return self.blocking._lender

    @property
    @abstractmethod
    def blocking(self) -> "BlockingTransport":
        """A way to the same server for code that cannot await."""

    async def ask(self, method: str, request: bytes, terms: Terms, writes: bool) -> bytes:
        """A unary call, with its retries."""
        return await self.persist(lambda: self.unary(method, request, terms), terms, writes)

    async def persist(
        self,
        attempt: Callable[[], Awaitable[T]],
        terms: Terms,
        writes: bool,
        can_repeat: Callable[[], bool] = lambda: True,
        *,
        endless: bool = False,
    ) -> T:
        """Repeats `attempt` while that is safe and there is time, and explains its last failure.

        An `endless` call has no count of retries, unless the client makes none.
        """
        retries = self.endpoint.retries
        backoff = Backoff(math.inf if endless and retries else retries)
        while True:
            if self._closed:
                raise InvalidValueError("the client is closed")
            if terms.expires_within(0):  # gRPC would race its timer against the call.
                raise DeadlineError(f"the call to {self.endpoint.address} timed out")
            try:
                result = await attempt()
            except grpc.RpcError as failure:
                error = explain(failure, self.endpoint.address, writes, self._closed)
                unsent = was_never_sent(failure)
                self._was_reached |= not unsent
                # A failed stream raises itself, so its traceback is a cycle holding the operands.
                failure.__traceback__ = None
            else:
                self._was_reached = True
                return result
            pause = backoff.pause_after(error, unsent, self._was_reached or endless)
            if pause is None or not can_repeat():
                break
            # An attempt with next to no time left would report a timeout in place of the cause.
            if terms.expires_within(pause + 0.05):
                break
            resume = time.monotonic() + pause
            while not self._closed and (left := resume - time.monotonic()) > 0:
                await self._sleep(min(left, 0.1))  # In slices, so that closing ends the pause.
        # Outside the handler: Dask pickles an error's context, and gRPC's error holds a lock.
        try:
            raise error
        finally:
            del error  # Or this frame and the error would keep each other, and the operands, alive.

    @contextmanager
    def for_watch(self) -> Iterator[Self]:
        """A connection on which a call may wait for long.

        A server takes only so many calls on one, and the next would wait for a watch to end.
        """
        with self._lock:
            if self._closed:
                raise InvalidValueError("the client is closed")
            free = (other for other, count in self._watching.items() if count < _WATCHES_ON_ONE)
            other = next(free, None) or type(self)(self.endpoint)
            self._watching[other] = self._watching.get(other, 0) + 1
        other._was_reached |= self._was_reached
        try:
            yield other
        finally:
            with self._lock:
                self._watching[other] -= 1

    @abstractmethod
    async def aside(self, work: Callable[[], T]) -> T:
        """Does work that blocks, such as a file's, where it holds up no event loop."""

    @abstractmethod
    async def let_others_run(self) -> None: ...

    @abstractmethod
    async def _sleep(self, seconds: float) -> None: ...

    @abstractmethod
    def finish(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        """What a public method returns: the coroutine's result, or the coroutine to await."""

    @abstractmethod
    async def unary(self, method: str, request: bytes, terms: Terms) -> bytes: ...

    @abstractmethod
    async def stream(
        self,
        method: str,
        request: bytes | Iterator[bytes],
        terms: Terms,
        receive: Callable[[bytes], None],
    ) -> None:
        """Hands each message of the reply to `receive`, and cancels the call if that raises."""

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for other in self._watching:
            other.close()

    def _start(self, kind: Any, method: str, request: Any, terms: Terms) -> Any:
        headers = self._headers + terms.headers
        if (stub := self._stubs.get((kind, method))) is None:
            stub = self._stubs[kind, method] = kind(f"/{SERVICE}/{method}")
        return stub(request, timeout=terms.seconds_left(), metadata=headers)

    def _start_stream(self, channel: Any, method: str, request: Any, terms: Terms) -> Any:
        kind = channel.unary_stream if isinstance(request, bytes) else channel.stream_stream
        call = self._start(kind, method, request, terms)
        if terms.began:
            terms.began(call)
        return call


def _drain(call: Any, receive: Callable[[bytes], None]) -> None:
    try:
        for message in call:
            receive(message)
    except ORDERLY:
        call.cancel()
        raise
    except BaseException:
        without_hanging(call.cancel)
        raise


class BlockingTransport(Transport):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._line = Line(endpoint)
        self._retired: weakref.WeakSet[Line] = weakref.WeakSet()
        self._lender = Lender(endpoint)
        self.pace = Pace(is_near=endpoint.address.startswith("unix:"))

    @property
    def blocking(self) -> "BlockingTransport":
        return self

    def close(self) -> None:
        super().close()
        self._line.channel.close()
        for line in list(self._retired):
            without_hanging(line.channel.close)
        self._lender.close()

    def begin(self, method: str, request: bytes, terms: Terms) -> Any:
        """The future of a unary call."""
        return self._start(self._line.future_of, method, request, terms)

    def begin_health_check(self) -> Any:
        return self._line.future_of("/grpc.health.v1.Health/Check")(b"")

    def finish(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        try:
            coroutine.send(None)
        except StopIteration as done:
            return done.value
        raise AssertionError("a blocking call suspended")

    async def aside(self, work: Callable[[], T]) -> T:
        return work()

    async def let_others_run(self) -> None:
        pass

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def unary(self, method: str, request: bytes, terms: Terms) -> bytes:
        line = self._line
        try:
            return bytes(self._start(line.channel.unary_unary, method, request, terms))
        except BaseException as failure:
            self._note_failure(line, failure)
            raise

    async def stream(
        self,
        method: str,
        request: bytes | Iterator[bytes],
        terms: Terms,
        receive: Callable[[bytes], None],
    ) -> None:
        line = self._line
        try:
            _drain(self._start_stream(line.channel, method, request, terms), receive)
        except BaseException as failure:
            self._note_failure(line, failure)
            raise

    def _note_failure(self, line: Line, failure: BaseException) -> None:
        with self._lock:
            if isinstance(failure, ORDERLY) or self._closed or line is not self._line:
                return
            self._line, self._stubs = Line(self.endpoint), {}
            self._retired.add(line)
            line.retire()


class AsyncTransport(Transport):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._blocking = BlockingTransport(endpoint)

    @property
    def blocking(self) -> BlockingTransport:
        return self._blocking

    @cached_property
    def _first_use(self) -> tuple[asyncio.AbstractEventLoop, Any]:
        # A channel belongs to the event loop that it is made in, so it waits for the first call.
        return asyncio.get_running_loop(), self.endpoint.open(grpc.aio)

    @property
    def _loop_channel(self) -> Any:
        loop, channel = self._first_use
        if loop is not asyncio.get_running_loop():
            raise InvalidValueError("this client was used in another event loop; make a new one")
        return channel

    def finish(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return coroutine

    async def aside(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def let_others_run(self) -> None:
        await asyncio.sleep(0)

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def unary(self, method: str, request: bytes, terms: Terms) -> bytes:
        return bytes(await self._start(self._loop_channel.unary_unary, method, request, terms))

    async def stream(
        self,
        method: str,
        request: bytes | Iterator[bytes],
        terms: Terms,
        receive: Callable[[bytes], None],
    ) -> None:
        if not isinstance(request, bytes):
            return await self._upload(method, request, terms, receive)
        call = self._start_stream(self._loop_channel, method, request, terms)
        try:
            async for message in call:
                receive(message)
        finally:
            call.cancel()

    async def _upload(
        self,
        method: str,
        request: Iterator[bytes],
        terms: Terms,
        receive: Callable[[bytes], None],
    ) -> None:
        # When a server refuses in mid-upload, grpc.aio replaces its status with INTERNAL. A
        # blocking call keeps it, and its thread also takes the copying off the event loop.
        line = self._blocking._line  # Held, so that it stays open if it is retired meanwhile.
        call = self._start_stream(line.channel, method, request, terms)
        thread, receiving, ended = ThreadPoolExecutor(1, "tensift-upload"), threading.Lock(), False

        def receive_unless_ended(message: bytes) -> None:
            with receiving:
                if not ended:
                    receive(message)

        try:
            await asyncio.wrap_future(thread.submit(_drain, call, receive_unless_ended))
        finally:
            call.cancel()
            with receiving:  # From here on the caller has its `out` array back.
                ended = True
            thread.shutdown(wait=False)

    async def aclose(self) -> None:
        self.close()
        self._blocking.close()
        await self._loop_channel.close()
        for other in self._watching:
            await other.aclose()
