"""Takes a program to the server and its reply back, by the rule in docs/protocol.md."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tensift import _wire
from tensift._errors import InvalidValueError, LostValueError, OutOfMemoryError
from tensift._failures import was_turned_away
from tensift._lender import Loan
from tensift._program import Program, Request
from tensift._receiver import Receiver
from tensift._transport import Terms, Transport
from tensift._upload import Upload
from tensift._wire import CHUNK_BYTES

T = TypeVar("T")

_WORTH_LENDING = 256 << 10
_MOST_FORMS = 1024
# Other tasks run between two copies of this size.
_COPY_BYTES = 8 << 20


class Carrier:
    """For one request."""

    def __init__(
        self, transport: Transport, request: Request, program: Program, terms: Terms
    ) -> None:
        self._transport, self._program, self._terms = transport, program, terms
        self._writes = request.may_write
        self._wants_elements = bool(request.outputs or request.text)
        self._receiver = Receiver(request, program)

    async def exchange(self, reply_sizes: dict[int, int]) -> Receiver:
        """`reply_sizes` is what the session has seen so far, by `Program.form`."""
        if not self._wants_elements:
            await self._send(expected=0)
            return self._receiver
        form = self._program.form
        await self._send(expected := reply_sizes.get(form))
        if len(reply_sizes) > _MOST_FORMS:
            reply_sizes.clear()
        reply_sizes[form] = max(self._receiver.size, (expected or 0) * 7 // 8)  # It fades.
        return self._receiver

    async def _send(self, expected: int | None) -> None:
        program, transport = self._program, self._transport
        size = program.input_bytes
        if size + (expected or 0) >= _WORTH_LENDING:
            room = (size if expected is None else expected * 5 // 4) + 1024
            if await self._try_lending(room if self._wants_elements else 0):
                return None
        if size > CHUNK_BYTES:
            return await self._persist(self._upload)
        message = program.with_elements().SerializeToString()
        # A unary call is the quickest, but one whose reply is too large has run for nothing.
        if not (program.makes_elements if expected is None else expected > CHUNK_BYTES):
            try:
                reply = await transport.ask("Execute", message, self._terms, self._writes)
                return self._receiver.take_whole(reply)
            except InvalidValueError as error:
                if error.reason != "REPLY_TOO_LARGE":  # After that one, nothing was stored.
                    raise
        return await self._persist(lambda: self._stream(message))

    async def _persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        return await self._transport.persist(
            attempt, self._terms, self._writes, self._receiver.rewind
        )

    async def _stream(self, message: bytes) -> None:
        receive = self._receiver.take_streamed
        await self._transport.stream("ExecuteStream", message, self._terms, receive)

    async def _upload(self) -> None:
        receive = self._receiver.take_streamed
        with Upload(self._program, self._transport.blocking, self._terms) as upload:
            await self._transport.stream("ExecuteBidi", upload.messages(), upload.terms, receive)

    async def _try_lending(self, room_bytes: int) -> bool:
        """False if nothing has happened, and the elements must travel in messages."""
        try:
            if not await self._persist(lambda: self._lend(room_bytes)):
                return False
        # A step cannot overwrite an input that is lent, so messages may take less memory.
        except (LostValueError, OutOfMemoryError):
            if self._receiver.response is not None:  # It has run, and a write has landed.
                raise
            return False
        finally:
            self._receiver.room = None
        for output, data in self._receiver.in_room:
            for start in range(0, data.size, _COPY_BYTES):
                output.append(data[start : start + _COPY_BYTES])
                await self._transport.let_others_run()
        return True

    async def _lend(self, room_bytes: int) -> bool:
        lender, elements = self._transport.lender, self._program.elements
        if not (loan := lender.lend(elements, room_bytes)):
            return False
        for name, block in loan.copies.items():
            await self._copy(elements[name], block.bytes)
        self._receiver.room = loan.room
        try:
            await self._stream(self._message_for(loan))
        except BaseException as failure:
            if not was_turned_away(failure):
                lender.recall(loan)
            raise
        return True

    async def _copy(self, array: NDArray[Any], memory: _wire.Bytes) -> None:
        copy = memory.view(array.dtype.newbyteorder("<")).reshape(array.shape)
        array, copy = np.atleast_1d(array.squeeze(), copy.squeeze())
        rows = max(_COPY_BYTES * len(array) // array.nbytes, 1)
        for start in range(0, len(array), rows):
            copy[start : start + rows] = array[start : start + rows]
            await self._transport.let_others_run()

    def _message_for(self, loan: Loan) -> bytes:
        message = _wire.message_class("ExecuteRequest")()
        message.CopyFrom(self._program.request)
        message.shared_memory.id = loan.id
        if loan.room:
            message.shared_memory.room_offset = loan.room.offset
            message.shared_memory.room_bytes = loan.room.size
        for name, offset in loan.offsets.items():
            message.inputs[name].shared_offset = offset
        return bytes(message.SerializeToString())
