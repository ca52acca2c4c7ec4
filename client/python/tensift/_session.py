"""Runs requests for a client and its lazy tensors, and keeps values for them."""

import copy
import re
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Any, NamedTuple, TypedDict, TypeVar, cast

import numpy as np

from tensift import _wire
from tensift._arrays import Array, Destination, dtype_from_wire
from tensift._carrier import Carrier
from tensift._errors import (
    AccessError,
    DtypeError,
    InvalidValueError,
    LostValueError,
    NotFoundError,
    converting,
)
from tensift._graph import (
    Graph,
    Input,
    Load,
    Node,
    Recall,
    Returned,
    Source,
    Store,
    Untyped,
    cuts,
    graph_of,
)
from tensift._headers import Header, Remembered, Sightings
from tensift._leases import Lease, Leases
from tensift._program import Keep, Program, Request
from tensift._records import Reply, Resident, Stats, read_record, read_resident
from tensift._transport import Terms, Transport
from tensift._variables import this_thread
from tensift._wire import Message

T = TypeVar("T")

_HOW_LARGE_VALUES_LIVE = (
    "A large value that a write or copy() kept lives in the server's memory, for as long as its"
    " client renews the lease; fetch one that must outlive that with numpy()"
)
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


class Outcome(NamedTuple):
    """The reply to a `Request`."""

    request: Request
    program: Program
    response: Message
    arrays: Mapping[str, Array]  # By the name of the output.

    def reply(self) -> Reply:
        names = [self.program.names[node] for node, _ in self.request.outputs]
        return Reply(
            tuple(self.arrays[name] for name in (self.arrays if self.request.text else names)),
            {resident.name: read_resident(resident) for resident in self.response.residents},
            read_record(Stats, self.response.stats),
            {name: slice(rows.start, rows.stop) for name, rows in self.response.appended.items()},
        )

    def result(self) -> Array | tuple[Array, ...] | None:
        """That of the request's text."""
        return self.arrays.get("result", tuple(self.arrays.values()) or None)

    def header(self, node: Node) -> Header:
        header = self.response.outputs[self.program.names[node]]
        return dtype_from_wire(header.dtype), tuple(header.shape)


class Session:
    """Any number of threads or tasks can share it."""

    def __init__(
        self, transport: Transport, namespace: str | None, device: str | None, timeout: float | None
    ) -> None:
        self.transport = transport
        self.store = Store(transport.endpoint.address, namespace or "default")
        self.device, self.timeout = device, timeout
        self.awaits = transport.blocking is not transport
        self.leases = Leases(transport.blocking, self.store.namespace)
        self.sightings = Sightings()
        self._reply_sizes: dict[int, int] = {}

    def block_on(self, method: Callable[..., Coroutine[Any, Any, T]], *arguments: Any) -> T:
        """Runs one of this class's methods without an event loop, with the default terms."""
        session = self
        if self.awaits:
            session = copy.copy(self)
            session.transport, session.awaits = self.transport.blocking, False
        return cast("T", session.transport.finish(method(session, *arguments, session.terms())))

    def terms(
        self,
        timeout: float | None = None,
        headers: Mapping[str, str] | None = None,
        device: str | None = None,
        **unknown: object,
    ) -> Terms:
        if unknown:
            raise DtypeError(f"this call has no option {' or '.join(map(repr, unknown))}")
        timeout = self.timeout if timeout is None else timeout
        deadline = None if timeout is None or timeout > _FOREVER else time.monotonic() + timeout
        pairs = tuple((key.lower(), str(value)) for key, value in (headers or {}).items())
        for key, value in pairs:
            if not (re.fullmatch(r"[a-z0-9_.-]+", key) and re.fullmatch(r"[ -~]*", value)):
                raise InvalidValueError(f"the header {key!r} needs a plain name and an ASCII value")
        return Terms(deadline, pairs, device or self.device)

    async def call(self, method: str, terms: Terms, **fields: Any) -> Message:
        """One of the calls that run no program."""
        if method != "RenewLeases" and (dropped := self.leases.take_dropped()):
            await self.call("RenewLeases", terms, namespace=self.store.namespace, release=dropped)
        with converting(method):
            request = _wire.message_class(f"{method}Request")(**fields).SerializeToString()
        reply = await self.transport.ask(method, request, terms, writes=method == "DeleteTensor")
        return _wire.message_class(f"{method}Response").FromString(reply)

    async def pages(self, method: str, terms: Terms, **fields: Any) -> list[Message]:
        """Every page of a listing."""
        pages = [await self.call(method, terms, **fields)]
        while token := pages[-1].next_page_token:
            pages.append(await self.call(method, terms, **fields, page_token=token))
        return pages

    async def manage(self, method: str, name: str, terms: Terms) -> Resident:
        """One of the calls that name a resident tensor and answer with its description."""
        response = await self.call(method, terms, namespace=self.store.namespace, name=name)
        self.sightings.note([response.tensor])
        return read_resident(response.tensor)

    async def fetch(self, node: Node, options: Mapping[str, Any], as_numpy: bool = False) -> Array:
        rest = dict(options)
        destination = Destination(rest.pop("out", None), None if as_numpy else node.torch_device)
        outcome = await self.read(Request([(node, destination)]), self.terms(**rest))
        return outcome.arrays[outcome.program.names[node]]

    async def header(self, node: Node, terms: Terms) -> Header:
        """The dtype and shape. The expression runs only if its elements decide the shape."""
        dtype, shape = await self._describe(node, terms, dtype_only=False)
        return dtype, cast("tuple[int, ...]", shape)

    async def dtype(self, node: Node, terms: Terms) -> np.dtype[Any]:
        return (await self._describe(node, terms, dtype_only=True))[0]

    async def check(self, node: Node, terms: Terms) -> None:
        """Raises what fetching the expression would, with no element fetched."""
        await self.run(Request(shapes=[node]), terms)

    async def _describe(
        self, node: Node, terms: Terms, dtype_only: bool
    ) -> tuple[np.dtype[Any], tuple[int, ...] | None]:
        source = node.source
        if isinstance(source, Input):
            return source.array.dtype.newbyteorder("="), source.array.shape
        if isinstance(source, Returned):
            return dtype_from_wire(source.dtype), source.shape
        if isinstance(source, Load) and source.store == self.store:
            resident = await self.manage("DescribeTensor", source.name, terms)
            return resident.dtype, resident.shape
        known = node.remembered
        if known and (dtype_only or known.shape is not None) and await self._holds(known, terms):
            return known.dtype, known.shape
        outcome = await self.run(
            Request(shapes=[node], unchecked=True, dtype_only=dtype_only), terms
        )
        dtype, shape = outcome.header(node)
        lasting = shape if outcome.response.stats.from_shapes else None
        node.remembered = Remembered(
            dtype, lasting, self.sightings.basis(outcome.response.residents)
        )
        return dtype, shape

    async def _holds(self, known: Remembered, terms: Terms) -> bool:
        for sighting in known.basis:
            if sighting.is_current and sighting.is_old:
                try:
                    await self.manage("DescribeTensor", sighting.name, terms)
                except NotFoundError:
                    self.sightings.forget(sighting.name)
        return all(sighting.is_current for sighting in known.basis)

    def turn(self, roots: Sequence[Node], terms: Terms) -> AbstractAsyncContextManager[None]:
        """Holds off the asyncio writes that would keep a value that the roots need."""
        return this_thread().turns.take(roots, terms) if self.awaits else nullcontext()

    async def read(self, request: Request, terms: Terms) -> Outcome:
        """`run` in its turn, for a request that stores nothing."""
        async with self.turn(request.roots(), terms):
            return await self.run(request, terms)

    async def keep(
        self, nodes: Sequence[Node], terms: Terms, users: Iterable["Session"] = ()
    ) -> None:
        """Computes the nodes now, and makes each stand for its result."""
        # Without residents the address may be a load balancer's, whose replicas share nothing.
        if any(isinstance(source, Load | Recall) for source in graph_of(nodes).values()):
            with suppress(AccessError):  # A read-only token keeps nothing there.
                outcome = await self.run(Request(keeps=dict.fromkeys(nodes, Keep.ALWAYS)), terms)
                for node, source in self.kept(outcome, users).items():
                    node.settle(source)
                return
        outcome = await self.run(Request([(node, Destination()) for node in nodes]), terms)
        for node, array in zip(nodes, outcome.reply().outputs, strict=True):
            node.settle(Input("value", array))

    async def snapshot(self, node: Node, terms: Terms) -> Node:
        """A node with the elements that `node` has now."""
        twin = node.twin(node.source)
        if any(isinstance(source, Load) for source in graph_of([twin]).values()):
            await self.keep([twin], terms)
        twin.freeze()
        return twin

    def kept(self, outcome: Outcome, users: Iterable["Session"] = ()) -> dict[Node, Source]:
        """The new source of each node that the request kept. It leaves out the dropped ones."""
        names = outcome.program.keep_names
        sources: dict[str, Source] = {}
        for name in set(names.values()):
            if name not in outcome.response.kept:
                sent = outcome.response.outputs[name]
                sources[name] = Returned(sent.dtype, tuple(sent.shape), sent.bit_packed, sent.data)
            elif outcome.response.kept[name].id:
                sources[name] = self.recall(outcome.response.kept[name], users)
        return {node: sources[name] for node, name in names.items() if name in sources}

    def recall(self, kept: Message, users: Iterable["Session"]) -> Recall:
        """The lease goes to the clients whose expressions need it, which may outlive this one."""
        owners = {s.leases for s in users if s.store == self.store and not s.leases.closed}
        lease = Lease(list(owners) or [self.leases], kept.id, kept.lease_millis / 1000)
        return Recall(self.store, lease)

    async def run(self, request: Request, terms: Terms) -> Outcome:
        """One atomic request, after keeping parts of any expression that is too long for one."""
        try:
            return await self._send(request, terms)
        except InvalidValueError as error:
            if error.reason != "LIMIT_EXCEEDED" or not await self._shorten(request.roots(), terms):
                raise
        return await self._send(request, terms)

    async def _shorten(self, roots: Sequence[Node], terms: Terms) -> bool:
        limit = (await self.call("GetServerInfo", terms)).limits.max_steps
        shortened = False
        for root in roots:
            if len(graph_of([root])) > limit // 2:
                # Each step may bring three more, to load or recall its operands.
                for nodes in cuts(root, max(1, limit // 4)):
                    await self.keep(nodes, terms)
                    shortened = True
        return shortened

    async def program(self, request: Request, graph: Graph, terms: Terms) -> Program:
        dtypes: dict[Node, np.dtype[Any]] = {}
        for source in graph.values():
            if isinstance(source, Untyped) and source.like not in dtypes:
                dtypes[source.like] = await self.dtype(source.like, terms)
        return Program(
            self.store, terms.device, request, graph, dtypes, self.transport.lender.holds
        )

    async def _send(self, request: Request, terms: Terms) -> Outcome:
        graph = graph_of(request.roots())  # It holds the leases until the reply has come.
        program = await self.program(request, graph, terms)
        if dropped := self.leases.take_dropped():
            program.request.release.extend(dropped)
        carrier = Carrier(self.transport, request, program, terms)
        try:
            receiver = await carrier.exchange(self._reply_sizes)
        except LostValueError as error:
            raise LostValueError(f"{error}. {_HOW_LARGE_VALUES_LIVE}") from None
        self.sightings.note(receiver.response.residents)
        return Outcome(request, program, receiver.response, receiver.finish())
