"""The arrays from a reply."""

import math
from typing import Any

import numpy as np

from tensift import _wire
from tensift._arena import Block
from tensift._arrays import Array, Destination, dtype_from_wire
from tensift._errors import Error
from tensift._program import Program, Request
from tensift._wire import Message


class _Output:
    """An array that is being filled."""

    def __init__(self, header: Message, destination: Destination, full: Any = None) -> None:
        """`full` is bytes that hold the elements already, and may become the array's own."""
        self._destination = destination
        self._packed = header.bit_packed
        array = destination.open(dtype_from_wire(header.dtype), tuple(header.shape), full)
        self._rest = _wire.as_bytes(array)[: 0 if full is not None else None]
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
    """Fills the request's outputs and its text's results. A kept value stays in `response`.

    Attributes:
        room: The shared memory that the server may write outputs to.
        in_room: Outputs that lie there and are still to be copied, each as where to and what.
        size: The bytes of all the outputs.
    """

    response: Message = None
    room: Block | None = None

    def __init__(self, request: Request, program: Program) -> None:
        self._destinations = {program.names[node]: where for node, where in request.outputs}
        self._text = request.text
        self._stays_shared = program.has_shared_input
        self._outputs: dict[str, _Output] = {}
        self.in_room: list[tuple[_Output, _wire.Bytes]] = []
        self.size = 0

    def take_whole(self, message: bytes) -> None:
        self._take_header(_wire.message_class("ExecuteResponse").FromString(message))

    def take_streamed(self, message: bytes) -> None:
        if self.response is None:
            self._take_header(
                _wire.message_class("ExecuteStreamResponse").FromString(message).header
            )
            return
        name, data = _wire.decode_chunk(message)
        if name in self._outputs:
            self._outputs[name].append(data)
        else:
            self.response.outputs[name].data += data.tobytes()

    def _take_header(self, response: Message) -> None:
        self.response = response
        destinations = dict(self._destinations)
        if self._text:
            results = (name for name in response.outputs if name.startswith("result"))
            for name in sorted(results, key=lambda name: (len(name), name)):
                destinations[name] = Destination(device=self._text.torch_device)
        room_used, is_viewed = 0, False
        for name, destination in destinations.items():
            header = response.outputs[name]
            size = math.prod(header.shape) * dtype_from_wire(header.dtype).itemsize
            self.size += size
            if not (self.room and header.HasField("shared_offset")):
                self._outputs[name] = _Output(header, destination)
                continue
            start = header.shared_offset - self.room.offset
            data, room_used = self.room.bytes[start : start + size], max(room_used, start + size)
            if self._stays_shared and not destination.is_callers:
                self._outputs[name], is_viewed = _Output(header, destination, data), True
            else:
                self._outputs[name] = _Output(header, destination)
                self.in_room.append((self._outputs[name], data))
        if self.room and is_viewed:
            self.room.hand_over(room_used)

    def rewind(self) -> bool:
        """Gets ready for a second reply, unless the first has reached a caller's own array.

        That array may be an operand too, and would then be sent again half overwritten.
        """
        if self._outputs and any(where.is_callers for where in self._destinations.values()):
            return False
        self.response, self._outputs, self.in_room, self.size = None, {}, [], 0
        return True

    def finish(self) -> dict[str, Array]:
        return {name: output.finish() for name, output in self._outputs.items()}
