"""The messages of an upload.

On a long link one stream moves about 1 MiB in a round trip. So other chunks travel meanwhile as
*parts*, each in an UploadPart call, starting from the far end.
"""

import secrets
import time
from collections.abc import Iterator
from typing import Any

from tensift import _wire
from tensift._program import Program
from tensift._transport import BlockingTransport, Terms

_FEWEST_PIECES, _MOST_PARTS = 4, 64
# What is on its way may take this many seconds at the rate so far, so a slow link gets few parts.
_MOST_QUEUED = 1.5
_PART_TIMEOUT = 10


class Upload:
    """One attempt's. Make the call with `terms`, which has the header that parts need."""

    def __init__(self, program: Program, transport: BlockingTransport, terms: Terms) -> None:
        self._program, self._transport, self.terms = program, transport, terms
        self._pieces = [
            (name, offset)
            for name, array in program.elements.items()
            for offset in range(0, array.nbytes, _wire.CHUNK_BYTES)
        ]
        self._unsent = set(range(len(self._pieces)))  # Neither delivered nor on their way.
        self._front = 0  # The stream has had all before this one.
        self._parts: dict[int, Any] = {}  # Their futures, by piece.
        self._whole_chunks = 0  # That have been delivered.
        self._most_parts = 0
        if len(self._pieces) >= _FEWEST_PIECES and not transport.is_near:
            self._most_parts = _MOST_PARTS
            header = "tensift-upload", secrets.token_hex(16)
            self.terms = terms._replace(headers=(*terms.headers, header))

    def messages(self) -> Iterator[bytes]:
        """gRPC asks for each when it has sent the one before."""
        first = _wire.message_class("ExecuteBidiRequest")(program=self._program.request)
        yield first.SerializeToString()
        began = time.monotonic()
        # Its chunks come in order, so to reach a part that failed it repeats some that did not.
        while self._settle_parts():
            name, _, data = self._piece(self._front)
            message = _wire.encode_chunk(name, data)
            self._unsent.discard(self._front)
            self._front += 1
            # A server reads a chunk only once it has admitted the upload, so parts wait for one.
            if self._whole_chunks and not self._transport.is_near:
                self._send_parts(self._whole_chunks * _MOST_QUEUED / (time.monotonic() - began))
            chunk_began = time.monotonic()
            yield message
            if data.size == _wire.CHUNK_BYTES:
                self._whole_chunks += 1
                self._transport.note_round_trip(chunk_began)

    def cancel(self) -> None:
        self._most_parts = 0
        for future in list(self._parts.values()):
            future.cancel()

    def _piece(self, number: int) -> tuple[str, int, _wire.Bytes]:
        name, offset = self._pieces[number]
        return name, offset, _wire.chunk_at(self._program.elements[name], offset)

    def _send_parts(self, allowed: float) -> None:
        deadline = min(time.monotonic() + _PART_TIMEOUT, self.terms.deadline or float("inf"))
        terms = self.terms._replace(deadline=deadline)
        while self._unsent and len(self._parts) + 1 <= min(allowed, self._most_parts):
            self._unsent.remove(number := max(self._unsent))
            message = _wire.encode_part(*self._piece(number))
            self._parts[number] = self._transport.begin("UploadPart", message, terms)

    def _settle_parts(self) -> bool:
        """Returns whether the stream has more to send, and waits for parts if it has not."""
        for number, future in list(self._parts.items()):
            if self._unsent and not future.done():
                continue
            if future.code().name == "OK":
                self._whole_chunks += 1
            else:
                # Each failure costs a place, so a server that takes no parts soon gets none.
                self._most_parts -= 1
                if number >= self._front:
                    self._unsent.add(number)
            del self._parts[number]
        return bool(self._unsent)
