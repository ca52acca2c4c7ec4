"""One request from a graph of nodes."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensift import _wire
from tensift._arrays import Destination, dtype_from_wire, dtype_to_wire
from tensift._errors import InvalidValueError, converting, error_for
from tensift._graph import (
    Graph,
    Input,
    Load,
    Lost,
    Node,
    Recall,
    Returned,
    Shape,
    Source,
    Step,
    Store,
    Untyped,
    map_nodes,
)
from tensift._text import Text
from tensift._wire import Message


class Keep(enum.IntEnum):
    """`tensift.v1.Keep`, from the firmest down."""

    ALWAYS = 1
    IF_CHEAPER = 2
    IF_ROOM = 3
    IF_SMALL = 4


@dataclass
class Request:
    """What to fetch, to measure, to keep and to write, all at one moment."""

    outputs: Sequence[tuple[Node, Destination]] = ()
    shapes: Sequence[Node] = ()
    keeps: Mapping[Node, Keep] = field(default_factory=dict)
    writes: Sequence[Step] = ()  # Stores and appends.
    # As in `tensift.v1.Output`, for each of `shapes`.
    unchecked: bool = False
    dtype_only: bool = False
    text: Text | None = None

    def roots(self) -> list[Node]:
        written = [node for write in self.writes for node in write.operands]
        given = self.text.nodes.values() if self.text else ()
        return [*(node for node, _ in self.outputs), *self.shapes, *self.keeps, *written, *given]

    @property
    def may_write(self) -> bool:
        return bool(self.writes or (self.text and self.text.writes))


class Program:
    """An ExecuteRequest, with its inputs' elements kept apart until the call is chosen.

    Attributes:
        names: What the request calls each node.
        keep_names: The output that keeps each node of `Request.keeps`.
        elements: Each input's, as they travel.
        has_shared_input: Whether one of those lies in the client's shared memory.
        makes_elements: Whether a result can be large though nothing large is sent.
    """

    def __init__(
        self,
        store: Store,
        device: str | None,
        request: Request,
        graph: Graph,
        dtypes: Mapping[Node, np.dtype[Any]],
        is_shared: Callable[[NDArray[Any]], bool],
    ) -> None:
        """`graph` is that of the request's roots. `dtypes` has that of each Untyped's `like`."""
        with converting("request"):
            self.request: Message = _wire.message_class("ExecuteRequest")(
                namespace=store.namespace,
                device=device,
                encoding="ENCODING_PACKED_BOOLS",
                **(request.text.fields if request.text else {}),
            )
        self._prefix = "." if request.text else ""  # Which hides a name from the text.
        self.names: dict[Node, str] = {}
        self.keep_names: dict[Node, str] = {}
        self.makes_elements = bool(request.text and request.text.may_use_residents)
        self.elements: dict[str, NDArray[Any]] = {}
        self.has_shared_input = False
        self._store, self._is_shared = store, is_shared
        self._loads: dict[str, str] = {}  # From a resident's name to its value's.
        self._indices: dict[tuple[Any, ...], list[tuple[str, NDArray[Any]]]] = {}

        fetched = {node for node, _ in request.outputs}
        for node, source in graph.items():
            name = self.names[node] = self._add(source, dtypes)
            if node in request.keeps:
                # An output is fetched or kept, so one that may be both needs a second name.
                if fetched and (node in fetched or isinstance(source, Load)):
                    name = self._add_step("reshape_like", {"x": node, "like": node})
                self.keep_names[node] = name
        for write in request.writes:
            self._add_step(write.operation, write.fields)
        for name, node in request.text.nodes.items() if request.text else ():
            self.request.steps.add(
                name=name, reshape_like=dict.fromkeys(("x", "like"), self.names[node])
            )
        self._add_outputs(request)

    @property
    def input_bytes(self) -> int:
        return sum(array.nbytes for array in self.elements.values())

    def with_elements(self) -> Message:
        for name, array in self.elements.items():
            self.request.inputs[name].data = _wire.as_bytes(array).tobytes()
        return self.request

    @property
    def form(self) -> int:
        """What it has in common with the requests whose replies are likely to be of its size."""
        request = self.request
        residents = (each.resident for each in request.parameters.values()) if request.text else ()
        magnitude = self.input_bytes.bit_length()
        return hash((request.text, magnitude, *self.names.values(), *self._loads, *residents))

    def _add(self, source: Source, dtypes: Mapping[Node, np.dtype[Any]]) -> str:
        match source:
            case Step():
                return self._add_step(source.operation, source.fields)
            case Load():
                self._check_store(source.store, repr(source.name))
                if source.name not in self._loads:
                    self._loads[source.name] = self._add_step("load", {"name": source.name})
                return self._loads[source.name]
            case Recall():
                self._check_store(source.store, "a kept value")
                return self._add_step("recall", {"id": source.lease.id})
            case Input(role="index" | "mask"):
                return self._add_index(source.role, source.array)
            case Input():
                return self._add_input(source.role, source.array)
            case Returned():
                name = self._new_input_name("value")
                header = self.request.inputs[name]
                header.dtype, header.bit_packed = source.dtype, source.bit_packed
                header.shape.extend(source.shape)
                self.elements[name] = np.frombuffer(source.data, dtype_from_wire(source.dtype))
                return name
            case Untyped():
                return self._add_input(source.role, source.convert(dtypes[source.like]))
            case Shape():
                name = self._new_input_name(source.role)
                self.request.inputs[name].shape.extend(source.shape)
                return name
            case Lost():
                raise error_for(source.reason, source.message)

    def _add_outputs(self, request: Request) -> None:
        # Several nodes may have one name. It is listed once, for the most that any of them asks.
        keeps: dict[str, int | None] = {}
        for node in request.shapes:
            keeps[self.names[node]] = None
        for node, _ in request.outputs:
            keeps[self.names[node]] = 0
        for node, name in self.keep_names.items():
            keeps[name] = min(request.keeps[node], keeps.get(name) or Keep.IF_SMALL)
        for name, keep in keeps.items():
            output = self.request.outputs.add(name=name, shape_only=keep is None, keep=keep)
            if request.unchecked:
                output.unchecked, output.dtype_only = True, request.dtype_only

    def _new_input_name(self, role: str) -> str:
        # No role is the name of an operation, so these never meet the names of steps.
        role = self._prefix + role
        return f"{role}_{len(self.request.inputs)}" if role in self.request.inputs else role

    def _add_input(self, role: str, array: NDArray[Any]) -> str:
        name = self._new_input_name(role)
        header = self.request.inputs[name]
        header.dtype = dtype_to_wire(array.dtype)
        header.shape.extend(array.shape)
        is_shared = self._is_shared(array)
        self.has_shared_input |= is_shared
        header.bit_packed = array.dtype == bool and not is_shared
        self.elements[name] = np.packbits(array, bitorder="little") if header.bit_packed else array
        return name

    def _add_index(self, role: str, array: NDArray[Any]) -> str:
        """Equal indices travel once. `t[index] += 1` has the caller's array and a copy of it."""
        if array.dtype.kind not in "biu":
            return self._add_input(role, array)
        alike = self._indices.setdefault((array.dtype, array.shape, array.flat[:8].tobytes()), [])
        for name, earlier in alike:
            if np.array_equal(array, earlier):
                return name
        alike.append((self._add_input(role, array), array))
        return alike[-1][0]

    def _check_store(self, store: Store, what: str) -> None:
        if store != self._store:
            raise InvalidValueError(
                f"{what} is in namespace {store.namespace!r} at {store.address}, and this"
                f" request is for {self._store.namespace!r} at {self._store.address};"
                " fetch it with numpy() first"
            )

    def _add_step(self, operation: str, fields: Mapping[str, Any]) -> str:
        steps = self.request.steps
        name = "" if operation in ("store", "append") else f"{self._prefix}{operation}_{len(steps)}"
        self.makes_elements |= operation in ("load", "recall", "full")
        with converting(operation):
            steps.add(name=name, **{operation: map_nodes(fields, self.names.get)})
        return name
