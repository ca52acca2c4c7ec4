"""One request from a graph of nodes, and the arrays from its reply."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensift import _wire
from tensift._arrays import Array, Destination, dtype_from_wire, dtype_to_wire
from tensift._errors import Error, InvalidValueError, converting
from tensift._graph import Input, Load, Node, Shape, Step, Store, Untyped, map_nodes
from tensift._wire import Message


class Program:
    """An ExecuteRequest, with its inputs' elements kept apart until the call is chosen."""

    def __init__(self, store: Store, device: str | None) -> None:
        with converting("request"):
            self.request: Message = _wire.message_class("ExecuteRequest")(
                namespace=store.namespace, device=device, encoding="ENCODING_PACKED_BOOLS"
            )
        self._store = store
        self._names: dict[Node, str] = {}
        self._loads: dict[str, str] = {}  # From a resident's name to its value's.
        self._elements: dict[str, NDArray[Any]] = {}

    @property
    def input_bytes(self) -> int:
        return sum(array.nbytes for array in self._elements.values())

    @property
    def reads_residents(self) -> bool:
        return bool(self._loads)

    def add(self, node: Node, dtypes: Mapping[Node, np.dtype[Any]]) -> None:
        """Takes nodes after their operands. `dtypes` has that of each Untyped node's `like`."""
        match node:
            case Input():
                name = self._add_input(node.role, node.array)
            case Untyped():
                name = self._add_input(node.role, node.convert(dtypes[node.like]))
            case Shape():
                name = self._new_input_name(node.role)
                self.request.inputs[name].shape.extend(node.shape)
            case Load():
                name = self._add_load(node)
            case Step():
                name = f"{node.operation}_{len(self.request.steps)}"
                self._add_step(name, node.operation, node.fields)
        self._names[node] = name

    def store(self, fields: Mapping[str, Any]) -> None:
        self._add_step(None, "store", fields)

    def output(self, node: Node, shape_only: bool) -> str:
        name = self._names[node]
        if all(output.name != name for output in self.request.outputs):
            self.request.outputs.add(name=name, shape_only=shape_only)
        return name

    def as_one_message(self) -> bytes:
        for name, array in self._elements.items():
            self.request.inputs[name].data = _wire.as_bytes(array).tobytes()
        return bytes(self.request.SerializeToString())

    def as_upload(self) -> Iterator[bytes]:
        yield _wire.message_class("ExecuteBidiRequest")(program=self.request).SerializeToString()
        for name, array in self._elements.items():
            for piece in _wire.pieces(array):
                yield _wire.encode_chunk(name, piece)

    def _new_input_name(self, role: str) -> str:
        # No role is the name of an operation, so these never meet the names of steps.
        return f"{role}_{len(self.request.inputs)}" if role in self.request.inputs else role

    def _add_input(self, role: str, array: NDArray[Any]) -> str:
        name = self._new_input_name(role)
        header = self.request.inputs[name]
        header.dtype = dtype_to_wire(array.dtype)
        header.shape.extend(array.shape)
        header.bit_packed = array.dtype == bool
        self._elements[name] = np.packbits(array, bitorder="little") if header.bit_packed else array
        return name

    def _add_load(self, node: Load) -> str:
        if node.store != self._store:
            raise InvalidValueError(
                f"{node} is in namespace {node.store.namespace!r} at {node.store.address}, and this"
                f" request is for {self._store.namespace!r} at {self._store.address};"
                " fetch it with numpy() first"
            )
        if node.name not in self._loads:
            self._loads[node.name] = f"load_{len(self.request.steps)}"
            self._add_step(self._loads[node.name], "load", {"name": node.name})
        return self._loads[node.name]

    def _add_step(self, name: str | None, operation: str, fields: Mapping[str, Any]) -> None:
        with converting(operation):
            self.request.steps.add(name=name, **{operation: map_nodes(fields, self._names.get)})


class _Output:
    """An array that is being filled."""

    def __init__(self, header: Message, destination: Destination) -> None:
        self._destination = destination
        self._packed = header.bit_packed
        self._rest = _wire.as_bytes(
            destination.open(dtype_from_wire(header.dtype), tuple(header.shape))
        )
        self.append(np.frombuffer(header.data, np.uint8))

    def append(self, data: _wire.Bytes) -> None:
        if data.size > (-(-self._rest.size // 8) if self._packed else self._rest.size):
            raise Error("the server sent more bytes than the result's shape calls for")
        if self._packed:
            data = np.unpackbits(data, bitorder="little")[: self._rest.size]
        self._rest[: data.size] = data
        self._rest = self._rest[data.size :]

    def finish(self) -> Array:
        if self._rest.size:
            raise Error(f"the server's reply ended {self._rest.size} bytes short of the result")
        return self._destination.close()


class Receiver:
    """Fills the outputs that have a destination, from a reply of either kind."""

    response: Message = None

    def __init__(self, destinations: Mapping[str, Destination]) -> None:
        self.expects_elements = bool(destinations)
        self._destinations = destinations
        self._outputs: dict[str, _Output] = {}

    def take_response(self, response: Message) -> None:
        self.response = response
        for name, destination in self._destinations.items():
            self._outputs[name] = _Output(response.outputs[name], destination)

    def take_streamed(self, message: bytes) -> None:
        if self.response is None:
            self.take_response(
                _wire.message_class("ExecuteStreamResponse").FromString(message).header
            )
        else:
            name, data = _wire.decode_chunk(message)
            self._outputs[name].append(data)

    def rewind(self) -> bool:
        """Gets ready for a second reply, unless the first has reached a caller's own array.

        That array may be an operand too, and would then be sent again half overwritten.
        """
        if self._outputs and any(where.is_callers for where in self._destinations.values()):
            return False
        self.response, self._outputs = None, {}
        return True

    def finish(self, names: Sequence[str]) -> tuple[Array, ...]:
        arrays = {name: output.finish() for name, output in self._outputs.items()}
        return tuple(arrays[name] for name in names)
