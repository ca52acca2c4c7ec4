"""Runs requests for a client and its lazy tensors: picks the call, sends, and collects."""

import functools
import math
import re
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypedDict, TypeVar, cast, overload

import numpy as np

from tensift import _wire
from tensift._arrays import Array, Destination, dtype_from_wire
from tensift._errors import DtypeError, InvalidValueError, converting
from tensift._graph import Input, Load, Node, Store, Untyped, in_order
from tensift._program import Program, Receiver
from tensift._records import Reply, Resident, Stats, read_record, read_resident
from tensift._transport import Terms, Transport
from tensift._wire import Message

_FOREVER = 1e9  # Seconds. A much later deadline overflows in gRPC, and passes at once.


class RequestOptions(TypedDict, total=False):
    """Overrides of the client's `device` and `timeout`, for one call.

    `headers` go with it, such as "x-request-id" or "traceparent", which the server logs.
    """

    device: str | None
    timeout: float | None
    headers: Mapping[str, str] | None


class CallOptions(RequestOptions, total=False):
    """The same, and `out`: an array with the result's dtype and shape, to fill and return."""

    out: Array


def store_step(
    name: str,
    value: Node,
    if_version: int | None = None,
    if_absent: bool = False,
    ttl: float | None = None,
) -> dict[str, Any]:
    fields = {"name": name, "value": value, "if_version": if_version, "if_absent": if_absent}
    if ttl is None:
        return fields
    with converting("ttl"):
        if not ttl > 0:
            raise ValueError(f"{ttl} is not a positive number of seconds; math.inf means never")
        return fields | {"ttl_millis": 0 if ttl == math.inf else math.ceil(ttl * 1000)}


class Session:
    """Holds nothing that changes, so any number of threads or tasks can share it."""

    def __init__(
        self, transport: Transport, namespace: str | None, device: str | None, timeout: float | None
    ) -> None:
        self.transport = transport
        self.store = Store(transport.endpoint.address, namespace or "default")
        self.device, self.timeout = device, timeout

    def terms(self, timeout: float | None, headers: Mapping[str, str] | None = None) -> Terms:
        timeout = self.timeout if timeout is None else timeout
        deadline = None if timeout is None or timeout > _FOREVER else time.monotonic() + timeout
        pairs = tuple((key.lower(), str(value)) for key, value in (headers or {}).items())
        for key, value in pairs:
            if not (re.fullmatch(r"[a-z0-9_.-]+", key) and re.fullmatch(r"[ -~]*", value)):
                raise InvalidValueError(f"the header {key!r} needs a plain name and an ASCII value")
        return Terms(deadline, pairs)

    async def call(self, method: str, terms: Terms, **fields: Any) -> Message:
        """One of the calls that run no program."""
        with converting(method):
            request = _wire.message_class(f"{method}Request")(**fields).SerializeToString()
        attempt = functools.partial(self.transport.unary, method, request, terms)
        reply = await self.transport.persist(attempt, terms, writes=method == "DeleteTensor")
        return _wire.message_class(f"{method}Response").FromString(reply)

    async def manage(self, method: str, name: str, terms: Terms, **fields: Any) -> Resident:
        """One of the calls that name a resident tensor and answer with its description."""
        fields |= {"namespace": self.store.namespace, "name": name}
        return read_resident((await self.call(method, terms, **fields)).tensor)

    async def fetch(self, node: Node, options: Mapping[str, Any], as_numpy: bool = False) -> Array:
        rest = dict(options)
        destination = Destination(rest.pop("out", None), None if as_numpy else node.torch_device)
        return (await self.execute([(node, destination)], [], **rest)).outputs[0]

    async def execute(
        self,
        outputs: Sequence[tuple[Node, Destination]],
        stores: Sequence[Mapping[str, Any]],
        *,
        device: str | None = None,
        timeout: float | None = None,
        headers: Mapping[str, str] | None = None,
        **unknown: object,
    ) -> Reply:
        if unknown:
            raise DtypeError(f"this call has no option {' or '.join(map(repr, unknown))}")
        terms = self.terms(timeout, headers)
        nodes = in_order([*(node for node, _ in outputs), *(step["value"] for step in stores)])
        program = await self._compile(nodes, device, terms)
        for step in stores:
            program.store(step)
        destinations = {program.output(node, False): where for node, where in outputs}
        receiver = Receiver(destinations)
        await self._exchange(program, receiver, terms)
        return Reply(
            receiver.finish([program.output(node, False) for node, _ in outputs]),
            {resident.name: read_resident(resident) for resident in receiver.response.residents},
            read_record(Stats, receiver.response.stats),
        )

    async def header(self, node: Node, terms: Terms) -> tuple[np.dtype[Any], tuple[int, ...]]:
        """The dtype and shape, with no element fetched."""
        if isinstance(node, Input):
            return node.array.dtype.newbyteorder("="), node.array.shape
        if isinstance(node, Load) and node.store == self.store:
            resident = await self.manage("DescribeTensor", node.name, terms)
            return resident.dtype, resident.shape
        nodes = in_order([node])
        program = await self._compile(nodes, None, terms)
        name = program.output(node, shape_only=True)
        receiver = Receiver({})
        await self._exchange(program, receiver, terms)
        header = receiver.response.outputs[name]
        return dtype_from_wire(header.dtype), tuple(header.shape)

    async def _compile(self, nodes: list[Node], device: str | None, terms: Terms) -> Program:
        dtypes: dict[Node, np.dtype[Any]] = {}
        program = Program(self.store, device or self.device)
        for node in nodes:
            if isinstance(node, Untyped) and node.like not in dtypes:
                dtypes[node.like], _ = await self.header(node.like, terms)
            program.add(node, dtypes)
        return program

    async def _exchange(self, program: Program, receiver: Receiver, terms: Terms) -> None:
        transport = self.transport
        writes = any(step.HasField("store") for step in program.request.steps)

        async def stream(method: str, request: Callable[[], bytes | Iterator[bytes]]) -> None:
            def attempt() -> Awaitable[None]:
                return transport.stream(method, request(), terms, receiver.take_streamed)

            await transport.persist(attempt, terms, writes, receiver.rewind)

        if program.input_bytes > _wire.CHUNK_BYTES:
            return await stream("ExecuteBidi", program.as_upload)
        request = program.as_one_message()
        # A unary call is the quickest, but one whose reply is too large has run for nothing, and
        # the size of what comes from a resident tensor is anyone's guess.
        if not (program.reads_residents and receiver.expects_elements):
            try:
                reply = await transport.persist(
                    lambda: transport.unary("Execute", request, terms), terms, writes
                )
            except InvalidValueError as error:
                if error.reason != "REPLY_TOO_LARGE":  # After that one, nothing was stored.
                    raise
            else:
                return receiver.take_response(
                    _wire.message_class("ExecuteResponse").FromString(reply)
                )
        return await stream("ExecuteStream", lambda: request)


P = ParamSpec("P")
T = TypeVar("T", covariant=True)


class Blocking:
    """Marks the classes whose remote methods return their results."""


class Awaiting:
    """Marks the classes whose remote methods return coroutines."""


class RemoteMethod(Protocol[P, T]):
    """Tells a type checker what `remote` makes."""

    @overload
    def __get__(self, instance: None, owner: type) -> Callable[Concatenate[Any, P], Any]: ...
    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...


def remote(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> RemoteMethod[P, T]:
    """Makes one coroutine a blocking method of the blocking classes and stay one on the others."""

    @functools.wraps(method)
    def run(self: Any, *args: P.args, **kwargs: P.kwargs) -> Any:
        return self._session.transport.finish(method(self, *args, **kwargs))

    return cast("RemoteMethod[P, T]", run)
