"""The methods that `Client` and `AsyncClient` share."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from tensift import _operations as ops
from tensift._arrays import Array, Destination, TensorLike, dtype_from_wire, dtype_to_wire, to_numpy
from tensift._endpoint import Endpoint, File, Tls
from tensift._errors import InvalidValueError, converting
from tensift._export import export_file
from tensift._graph import Load, Node
from tensift._import import Importer
from tensift._operands import tensor
from tensift._program import Request
from tensift._records import (
    Imported,
    NamespaceInfo,
    Reply,
    RequestInfo,
    Resident,
    ServerInfo,
    read_namespace,
    read_request,
    read_resident,
    read_server_info,
)
from tensift._remote import remote
from tensift._session import CallOptions, Outcome, RequestOptions, Session
from tensift._tensor import Axes, BaseTensor
from tensift._text import Text
from tensift._transport import Transport
from tensift._variables import Variable
from tensift._writes import Write, append_step, store_step

TensorT = TypeVar("TensorT", bound=BaseTensor)
TransportT = TypeVar("TransportT", bound=Transport)


def _to_fetch(values: Sequence[TensorLike]) -> list[tuple[Node, Destination]]:
    nodes = (tensor("x", value) for value in values)
    return [(node, Destination(device=node.torch_device)) for node in nodes]


class BaseClient(Generic[TensorT, TransportT]):
    _tensor_class: Callable[[Variable], TensorT]
    _transport_class: Callable[[Endpoint], TransportT]

    def __init__(
        self,
        address: str = "localhost:50051",
        token: str | None = None,
        namespace: str | None = None,
        *,
        device: str | None = None,
        timeout: float | None = None,
        tls: Tls | bool = False,
        retries: int = 5,
    ) -> None:
        """Makes a client. The connection opens at the first call.

        Args:
            address: "HOST:PORT" or "unix:PATH".
            token: Sent with each call as a bearer token.
            namespace: Where the names of resident tensors are looked up; "default" if None.
            device: Where calls run: "cpu", "cuda", "cuda:N", or "auto", the default.
            timeout: The seconds that a call may take, transfers included. None sets no limit.
            tls: True to trust the public authorities, or a `Tls` for more.
            retries: How often to repeat a call that failed and is safe to repeat.
        """
        settings = Tls() if tls is True else tls or None
        self._transport = self._transport_class(Endpoint(address, token, settings, retries))
        self._session = Session(self._transport, namespace, device, timeout)

    @property
    def address(self) -> str:
        """The server's address, as given."""
        return self._session.store.address

    @property
    def namespace(self) -> str:
        """Where the names of resident tensors are looked up."""
        return self._session.store.namespace

    def __repr__(self) -> str:
        return f"tensift.{type(self).__name__}({self.address!r}, namespace={self.namespace!r})"

    @remote
    async def masked_select(
        self,
        x: TensorLike,
        mask: TensorLike,
        start_axis: int | None = None,
        vmap_axes: Axes = (),
        **options: Unpack[CallOptions],
    ) -> Array:
        """The elements of x where the bool mask is true, in row-major order.

        By default x and the mask broadcast against each other, and the result is 1-d.

        Args:
            start_axis: Line the mask up with x's axes from this one on, without broadcasting, as
                NumPy's `x[(:,) * start_axis + (mask,)]` does. 0 selects rows.
            vmap_axes: Batch axes of x. They move to the front, and each example is selected from
                with the one mask.
        """
        return await self._session.fetch(ops.masked_select(x, mask, start_axis, vmap_axes), options)

    @remote
    async def masked_select_grad(
        self,
        grad: TensorLike,
        mask: TensorLike,
        x_shape: Axes,
        start_axis: int | None = None,
        vmap_axes: Axes = (),
        **options: Unpack[CallOptions],
    ) -> Array:
        """The gradient of `masked_select` with respect to x, which had the shape `x_shape`.

        `grad` goes to the selected positions, and is summed over the axes along which x grew.
        """
        step = ops.masked_select_grad(grad, mask, x_shape, start_axis, vmap_axes)
        return await self._session.fetch(step, options)

    @remote
    async def masked_assign(
        self,
        x: TensorLike,
        mask: TensorLike,
        value: TensorLike,
        start_axis: int = 0,
        **options: Unpack[CallOptions],
    ) -> Array:
        """x after NumPy's `x[(:,) * start_axis + (mask,)] = value`.

        The mask may have any dtype: non-zero is true.
        """
        return await self._session.fetch(ops.masked_assign(x, mask, value, start_axis), options)

    @remote
    async def masked_fill(
        self, x: TensorLike, mask: TensorLike, value: TensorLike, **options: Unpack[CallOptions]
    ) -> Array:
        """x with one value where the bool mask is true. x and the mask broadcast."""
        return await self._session.fetch(ops.masked_fill(x, mask, value), options)

    @remote
    async def masked_scatter(
        self, x: TensorLike, mask: TensorLike, source: TensorLike, **options: Unpack[CallOptions]
    ) -> Array:
        """x with the source's elements, in order, where the bool mask is true.

        x and the mask broadcast. The source has x's dtype, and enough elements or more.
        """
        return await self._session.fetch(ops.masked_scatter(x, mask, source), options)

    @remote
    async def getitem(self, x: TensorLike, index: Any, **options: Unpack[CallOptions]) -> Array:
        """NumPy's `x[index]`. `numpy.s_[0, ..., 1:3]` spells an index."""
        return await self._session.fetch(ops.getitem(x, index), options)

    @remote
    async def setitem(
        self, x: TensorLike, index: Any, value: TensorLike, **options: Unpack[CallOptions]
    ) -> Array:
        """x after NumPy's `x[index] = value`. The last of duplicate indices wins."""
        return await self._session.fetch(ops.setitem(x, index, value), options)

    @remote
    async def reshape_like(
        self,
        x: TensorLike,
        like: TensorLike,
        lhs_begin: int | None = None,
        lhs_end: int | None = None,
        rhs_begin: int | None = None,
        rhs_end: int | None = None,
        **options: Unpack[CallOptions],
    ) -> Array:
        """x with its axes `lhs_begin:lhs_end` replaced by like's axes `rhs_begin:rhs_end`.

        Only the shape of `like` is sent.
        """
        step = ops.reshape_like(x, like, lhs_begin, lhs_end, rhs_begin, rhs_end)
        return await self._session.fetch(step, options)

    @remote
    async def reshape(self, x: TensorLike, shape: Axes, **options: Unpack[CallOptions]) -> Array:
        """NumPy's `reshape(x, shape)`."""
        return await self._session.fetch(ops.reshape(x, shape), options)

    @remote
    async def where(
        self, mask: TensorLike, a: TensorLike, b: TensorLike, **options: Unpack[CallOptions]
    ) -> Array:
        """NumPy's `where(mask, a, b)`."""
        return await self._session.fetch(ops.where(mask, a, b), options)

    @remote
    async def nonzero(self, x: TensorLike, **options: Unpack[CallOptions]) -> tuple[Array, ...]:
        """NumPy's `nonzero(x)`: an int64 array for each axis. `out` has one row for each."""
        return tuple(await self._session.fetch(ops.nonzero(x), options))

    @remote
    async def count_nonzero(
        self, x: TensorLike, axis: Axes | None = None, **options: Unpack[CallOptions]
    ) -> Array:
        """NumPy's `count_nonzero(x, axis)`, as an int64 array."""
        return await self._session.fetch(ops.count_nonzero(x, axis), options)

    @remote
    async def cast(self, x: TensorLike, dtype: Any, **options: Unpack[CallOptions]) -> Array:
        """NumPy's `x.astype(dtype)`. As an integer, NaN and the infinities become 0."""
        return await self._session.fetch(ops.cast(x, dtype), options)

    @remote
    async def full(
        self, shape: Axes, value: TensorLike, dtype: Any = None, **options: Unpack[CallOptions]
    ) -> Array:
        """NumPy's `full(shape, value, dtype)`."""
        return await self._session.fetch(ops.full(shape, value, dtype), options)

    def shared_empty(self, shape: Axes, dtype: Any = float) -> NDArray[Any]:
        """As `numpy.empty`, in memory that a server at a "unix:" address reads in place.

        A call with such an operand copies nothing in or out, and its result lies there too. Under
        64 KiB, or at any other address, the array is an ordinary one. It may outlive the client.
        """
        with converting("shape"):
            plain = np.empty(shape, dtype_from_wire(dtype_to_wire(dtype)))
        memory = self._transport.lender.empty(plain.nbytes)
        return plain if memory is None else np.ndarray(plain.shape, plain.dtype, memory)

    def shared_copy(self, x: TensorLike) -> NDArray[Any]:
        """A `shared_empty` array with the elements of x."""
        array = to_numpy(x, "x")
        copy = self.shared_empty(array.shape, array.dtype)
        copy[...] = array
        return copy

    def lazy(self, x: TensorLike) -> TensorT:
        """A lazy tensor over a copy of x, which travels with each request that uses it."""
        handle = x._variable.handle if isinstance(x, BaseTensor) else None
        return self._tensor_class(Variable(self._session, tensor("x", x), handle))

    def resident(self, name: str) -> TensorT:
        """The resident tensor of that name, without asking the server whether there is one."""
        handle = Load(self._session.store, name)
        return self._tensor_class(Variable(self._session, Node(handle), handle))

    @remote
    def put(
        self,
        name: str,
        x: TensorLike,
        *,
        ttl: float | None = None,
        if_version: int | None = None,
        if_absent: bool = False,
        transient: bool | None = None,
        **options: Unpack[RequestOptions],
    ) -> Coroutine[Any, Any, TensorT]:
        """Keeps x on the server under the name, replacing what had it.

        A lazy x is computed there, and no element travels.

        Args:
            ttl: Delete it after this many seconds, or never for `math.inf`. None keeps the time
                at which the replaced tensor would have expired.
            if_version: Refuse unless the tensor exists with this version.
            if_absent: Refuse if the tensor exists.
            transient: Keep it off the disk, so that a restart loses it. With None, a transient
                tensor stays so only if x is computed from it.
        """
        step = store_step(name, tensor("x", x), if_version, if_absent, ttl, transient)
        return Write(self._session, [step]).call(options, lambda _: self.resident(name))

    @remote
    def execute(
        self,
        *values: TensorLike,
        put: Mapping[str, TensorLike] | None = None,
        append: Mapping[str, TensorLike] | None = None,
        if_versions: Mapping[str, int] | None = None,
        **options: Unpack[RequestOptions],
    ) -> Coroutine[Any, Any, Reply]:
        """Fetches several lazy tensors and writes others, in one atomic request.

        All of them see one version of each resident tensor, from before the request's own writes.

        Args:
            put: What to store under each name. All the writes land, or none does.
            append: The rows to add under each name, which `put` must not have too.
            if_versions: For names in `put` or `append`, the version that each must have now.
        """
        put, append, if_versions = put or {}, append or {}, if_versions or {}
        if unwritten := if_versions.keys() - put.keys() - append.keys():
            raise InvalidValueError(
                f"if_versions has names that are in neither put nor append: {sorted(unwritten)}"
            )
        steps = [store_step(name, tensor("x", x), if_versions.get(name)) for name, x in put.items()]
        steps += (
            append_step(self._session, name, rows, if_versions.get(name))
            for name, rows in append.items()
        )

        async def read() -> Reply:
            # It holds `values` until it runs, so that a write in the meantime keeps them.
            request = Request(_to_fetch(values))
            return (await self._session.read(request, self._session.terms(**options))).reply()

        if not steps:
            return read()
        outputs = _to_fetch(values)
        write = Write(self._session, steps, outputs=outputs, values=[n for n, _ in outputs])
        return write.call(options, Outcome.reply)

    @remote
    def eval(
        self,
        text: str,
        variables: Mapping[str, TensorLike] | None = None,
        /,
        *,
        writes: bool = False,
        if_versions: Mapping[str, int] | None = None,
        device: str | None = None,
        timeout: float | None = None,
        headers: Mapping[str, str] | None = None,
        **more_variables: TensorLike,
    ) -> Coroutine[Any, Any, Any]:
        """Runs statements in NumPy's spelling as one atomic request: `eval("@t[@t > z]", z=0.5)`.

        Returns the last expression as an array or a tuple of them, or None if there is none.

        Args:
            variables: Numbers, arrays, and resident or lazy tensors. Keywords add to them.
            writes: Let the text write resident tensors.
            if_versions: For tensors that it writes, the version that each must have now.
        """
        session = self._session
        given = Text(
            session.store, text, {**(variables or {}), **more_variables}, writes, if_versions
        )
        given.check_keywords(more_variables)
        options: dict[str, Any] = {"device": device, "timeout": timeout, "headers": headers}
        if writes:
            return Write(session, text=given).call(options, Outcome.result)

        async def read(held: object) -> Any:
            return (await session.read(Request(text=given), session.terms(**options))).result()

        # It holds the variables until it runs, so that a write in the meantime keeps them.
        return read((variables, more_variables))

    @remote
    async def describe(self, name: str, *, timeout: float | None = None) -> Resident:
        """A resident tensor's version, dtype, shape, device and expiry."""
        return await self._session.manage("DescribeTensor", name, self._session.terms(timeout))

    @remote
    async def save(self, name: str, *, timeout: float | None = None) -> Resident:
        """Leaves a resident tensor as one safetensors file in the server's data folder.

        That is for other tools: writes are durable without it. A transient tensor becomes durable.
        """
        return await self._session.manage("SaveTensor", name, self._session.terms(timeout))

    @remote
    async def delete(
        self, name: str, *, if_version: int | None = None, timeout: float | None = None
    ) -> Resident:
        """Deletes a resident tensor, from disk too, and returns what it was."""
        return await Write(self._session).delete(name, if_version, self._session.terms(timeout))

    @remote
    async def list(self, prefix: str = "", *, timeout: float | None = None) -> Sequence[Resident]:
        """The resident tensors whose names start with the prefix, in the order of their names."""
        terms = self._session.terms(timeout)
        pages = await self._session.pages(
            "ListTensors", terms, namespace=self.namespace, prefix=prefix
        )
        return [read_resident(tensor) for page in pages for tensor in page.tensors]

    @remote
    async def export_file(
        self,
        path: File,
        prefix: str = "",
        *,
        metadata: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Sequence[Resident]:
        """Writes the tensors whose names start with the prefix to one file, as of one moment.

        The name ends in .safetensors or .npz. The file appears whole or not at all, in the place of
        any that was there. Returns the tensors as they were.

        Args:
            metadata: For a safetensors file's header, such as `{"format": "pt"}`.
        """
        terms = self._session.terms(timeout)
        return await export_file(self._session, Path(path), prefix, metadata or {}, terms)

    @remote
    async def import_file(
        self,
        path: File,
        prefix: str = "",
        *,
        replace: bool = False,
        dry_run: bool = False,
        raw_dtype: Any = None,
        timeout: float | None = None,
    ) -> Imported:
        """Stores each tensor of a safetensors, .npz or .npy file under the prefix and its name.

        It checks the whole file first. A large one takes several requests, each with the timeout.

        Args:
            replace: Replace the tensors whose names are taken, and do not raise AlreadyExistsError.
            dry_run: Store nothing, and return what would be stored and replaced.
            raw_dtype: The dtype of arrays that NumPy saved as raw bytes, as it does bfloat16.
        """
        importer = Importer(self._session, prefix, replace, timeout)
        return await importer.run(Path(path), raw_dtype, dry_run)

    @remote
    async def info(self, *, timeout: float | None = None) -> ServerInfo:
        """The server's version, devices, limits and memory use."""
        terms = self._session.terms(timeout)
        return read_server_info(await self._session.call("GetServerInfo", terms))

    @remote
    async def namespaces(self, *, timeout: float | None = None) -> Sequence[NamespaceInfo]:
        """Those of the token's namespaces that hold anything, in the order of their names."""
        pages = await self._session.pages("ListNamespaces", self._session.terms(timeout))
        return [read_namespace(each) for page in pages for each in page.namespaces]

    @remote
    async def requests(self, *, timeout: float | None = None) -> Sequence[RequestInfo]:
        """The calls that are running or waiting, oldest first.

        A token sees those that it sent, and all in its namespaces.
        """
        pages = await self._session.pages("ListRequests", self._session.terms(timeout))
        return [read_request(each) for page in pages for each in page.requests]

    @remote
    async def cancel(self, id: str | RequestInfo, *, timeout: float | None = None) -> RequestInfo:
        """Ends one of `requests()`, whose caller gets StoppedError, and returns it as it was."""
        id = id.id if isinstance(id, RequestInfo) else id
        response = await self._session.call("CancelRequest", self._session.terms(timeout), id=id)
        return read_request(response.request)
