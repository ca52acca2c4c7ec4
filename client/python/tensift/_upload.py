"""The messages of an upload.

On a long link one stream moves about 1 MiB in a round trip. So other chunks travel meanwhile as
*parts*, each in an UploadPart call, starting from the far end.
"""

import math
import secrets
import time
from collections.abc import Iterator
from typing import Any, Self

import grpc

from tensift import _wire
from tensift._program import Program
from tensift._transport import BlockingTransport, Terms

_FEWEST_PIECES, _MOST_PARTS = 4, 64
_SHORT_TRIP = 0.004  # Seconds, as are the others.
# Parts begin once a stream has fallen behind this pace.
_HEAD_START, _BRISK_CHUNK = 0.01, 0.003
# What is on its way may take this long at the last rate, so a slow link gets few parts.
_MOST_QUEUED = 1.5
_PART_TIMEOUT, _STREAM_PAUSE = 10, 1
# No parts go for this long once one has missed a live upload, as most do behind a balancer.
_REST = 60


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
        self._probes: list[Any] = []  # One future, or none.
        self._delivered, self._began, self._most_parts = 0, 0.0, _MOST_PARTS
        # Then the caller has its arrays back, and what is read from them must not be sent.
        self._has_ended = False
        self._has_strays = False
        self._takes_parts = len(self._pieces) >= _FEWEST_PIECES and transport.pace.wants_parts()
        if self._takes_parts:
            header = "tensift-upload", secrets.token_hex(16)
            self.terms = terms._replace(headers=(*terms.headers, header))

    def messages(self) -> Iterator[bytes]:
        """gRPC asks for each when it has sent the one before."""
        first = _wire.message_class("ExecuteBidiRequest")(program=self._program.request)
        yield first.SerializeToString()
        self._began = chunk_began = time.monotonic()
        if self._takes_parts:
            self._begin_probe()
        # While parts are on their way, the stream sends only a chunk a second: enough not to be
        # taken for stalled, and too little to take the connection's window from them. Its chunks
        # must come in order, so it may repeat what parts have brought.
        while self._run_parts(until=chunk_began + _STREAM_PAUSE):
            name, _, data = self._piece(self._front)
            message = _wire.encode_chunk(name, data)
            if self._has_ended:
                return
            self._unsent.discard(self._front)
            self._front += 1
            chunk_began = time.monotonic()
            yield message
            if data.size == _wire.CHUNK_BYTES:
                self._note_delivery()
        if self._has_strays:
            self._transport.pace.no_parts_until = time.monotonic() + _REST

    def __enter__(self) -> Self:
        self._transport.pace.uploads.add(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self._has_ended = True
        self._transport.pace.uploads.remove(self)
        for future in (*self._probes, *self._parts.values()):
            future.cancel()

    def _begin_probe(self) -> None:
        """Tells a long link from a busy server, where parts would only add work."""
        pace, soon = self._transport.pace, self._began + _SHORT_TRIP

        def note(answer: Any) -> None:
            pace.is_near |= time.monotonic() < soon and answer.code() == grpc.StatusCode.OK

        self._probes.append(self._transport.begin_health_check())
        self._probes[0].add_done_callback(note)

    def _piece(self, number: int) -> tuple[str, int, _wire.Bytes]:
        name, offset = self._pieces[number]
        return name, offset, _wire.chunk_at(self._program.elements[name], offset)

    def _run_parts(self, until: float) -> bool:
        """Returns whether the stream has more to send."""
        while self._send_parts():
            oldest = next(iter(self._parts.values()))
            try:
                oldest.exception(max(until - time.monotonic(), 0) if self._unsent else None)
            except grpc.FutureTimeoutError:
                break
            except grpc.FutureCancelledError:
                pass
            self._settle_parts()
        return bool(self._unsent)

    def _send_parts(self) -> bool:
        """Returns whether any are on their way."""
        pace = self._transport.pace
        allowed = min(
            pace.chunks_a_second * _MOST_QUEUED, self._most_parts / (len(pace.uploads) or 1)
        )
        deadline = min(time.monotonic() + _PART_TIMEOUT, self.terms.deadline or math.inf)
        terms = self.terms._replace(deadline=deadline)
        while self._unsent and len(self._parts) + 1 <= allowed:
            if self._has_strays or not (self._takes_parts and pace.wants_parts()):
                break
            message = _wire.encode_part(*self._piece(number := max(self._unsent)))
            if self._has_ended:
                break
            self._unsent.remove(number)
            self._parts[number] = self._transport.begin("UploadPart", message, terms)
        return bool(self._parts)

    def _settle_parts(self) -> None:
        for number in [number for number, future in self._parts.items() if future.done()]:
            if (code := self._parts.pop(number).code()) == grpc.StatusCode.OK:
                self._note_delivery()
                continue
            self._has_strays |= code == grpc.StatusCode.NOT_FOUND
            # Each failure costs a place, so a server that takes no parts soon gets none.
            self._most_parts -= 1
            if number >= self._front:
                self._unsent.add(number)

    def _note_delivery(self) -> None:
        # Parts fail until the upload is admitted, so failures before this do not count.
        if not self._delivered:
            self._most_parts = _MOST_PARTS
        self._delivered += 1
        pace, elapsed = self._transport.pace, time.monotonic() - self._began
        if pace.chunks_a_second or elapsed > _HEAD_START + _BRISK_CHUNK * self._delivered:
            pace.chunks_a_second = self._delivered / elapsed
