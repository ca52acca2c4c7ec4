"""Lends a client's shared memory to its server, one call at a time. See docs/shared-memory.md."""

import os
import select
import socket
import struct
import sys
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from tensift._arena import Arena, Block
from tensift._endpoint import Endpoint
from tensift._wire import Bytes

_PATIENCE_MILLIS = 100
_LONGEST_ID = 256
_WORTH_SHARING = 64 << 10


class _Link:
    """The connection by which the server has the arena."""

    def __init__(self, path: str, arena: Arena) -> None:
        self._id, self._patience = "", _PATIENCE_MILLIS
        self._socket = socket.socket(socket.AF_UNIX)
        self.close = weakref.finalize(self, self._socket.close)
        self._socket.setblocking(False)
        self._socket.connect(f"{path}.shm")
        # Anyone might listen beside the server's socket, in a folder such as /tmp.
        peer = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        if struct.unpack("iII", peer)[1] != Path(path).stat().st_uid:
            raise PermissionError("the two sockets have different owners")
        socket.send_fds(self._socket, [b"\0"], [arena.file])

    def await_id(self) -> str:
        """The server's name for the memory. Empty while a busy server has not answered."""
        if not self._id and self._poll(select.POLLIN, self._patience):
            self._id = self._socket.recv(_LONGEST_ID).decode("latin-1")
        self._patience = 0  # Only the first call waits.
        return self._id

    def close_own_side(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def has_server_let_go(self) -> bool:
        return self._poll(select.POLLRDHUP, 0)

    def _poll(self, events: int, millis: int) -> bool:
        news = select.poll()
        news.register(self._socket, events)
        return bool(news.poll(millis))


class Loan(NamedTuple):
    """What one gRPC call uses."""

    link: _Link
    id: str
    offsets: dict[str, int]  # Of the inputs.
    copies: dict[str, Block]  # Still to be filled, for the inputs that lie elsewhere.
    room: Block | None


class Lender:
    """Any number of threads can share it. Unless the address is a socket's, it lends nothing."""

    _arena: Arena | None
    _link: _Link | None

    def __init__(self, endpoint: Endpoint) -> None:
        scheme, _, path = endpoint.address.partition(":")
        is_local = scheme == "unix" and endpoint.tls is None and sys.platform == "linux"
        self._path = path if is_local else None
        self._start_afresh()

    def empty(self, size: int) -> Bytes | None:
        """Bytes for the caller's own array, unless ordinary ones must do."""
        if size < _WORTH_SHARING:
            return None
        with self._lock:
            arena = self._open_arena()
        block = arena.take(size, in_transit=False) if arena else None
        return block.bytes if block else None

    def holds(self, array: NDArray[Any]) -> bool:
        return self._arena is not None and self._arena.offset_of(array) is not None

    def lend(self, inputs: Mapping[str, NDArray[Any]], room_bytes: int) -> Loan | None:
        """None if the server does not have the memory, or there is too little."""
        try:
            with self._lock:
                if not (arena := self._open_arena()):
                    return None
                link = self._attach(arena)
                if not (id := link.await_id()):
                    return None
        except OSError:
            return None
        offsets, copies = {}, {}
        for name, array in inputs.items():
            if not array.size:
                continue
            offset = arena.offset_of(array)
            is_plain = array.flags.c_contiguous and array.dtype == array.dtype.newbyteorder("<")
            if offset is None or offset % array.itemsize or not is_plain:
                if not (block := arena.take(array.nbytes, in_transit=True)):
                    return None
                offset, copies[name] = block.offset, block
            offsets[name] = offset
        room = arena.take(room_bytes, in_transit=True) if room_bytes else None
        return Loan(link, id, offsets, copies, room)

    def recall(self, loan: Loan) -> None:
        """For a call that ended with no word from the server, which may still be running it.

        After this it cannot commit, and its room stays taken until the server has let go.
        """
        loan.link.close_own_side()
        with self._lock:
            if self._link is loan.link:
                self._link = None
        if loan.room:
            loan.room.arena.hold_back(loan.room, loan.link.has_server_let_go)

    def close(self) -> None:
        """The caller's arrays keep their own pages."""
        with self._lock:
            if self._arena:
                self._arena.close()
            self._path, self._arena, self._link = None, None, None

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._arena = self._link = None

    def _open_arena(self) -> Arena | None:
        if self._path and not self._arena:
            try:
                self._arena = Arena()
            except OSError:
                self._path = None
            else:
                weakref.finalize(self, _close, weakref.ref(self._arena))
                _arenas.add(self._arena)
                _lenders.add(self)
        return self._arena

    def _attach(self, arena: Arena) -> _Link:
        if not self._link or self._link.has_server_let_go():
            self._link = _Link(str(self._path), arena)
            _links.add(self._link)
        return self._link


def _close(weak: "weakref.ref[Arena]") -> None:
    if arena := weak():
        arena.close()


# A forked child gets private copies of the caller's arrays, as of the fork, and nothing else.
_lenders: weakref.WeakSet[Lender] = weakref.WeakSet()
_links: weakref.WeakSet[_Link] = weakref.WeakSet()
_arenas: weakref.WeakSet[Arena] = weakref.WeakSet()
_copies: dict[int, dict[Arena, list[tuple[Block, Bytes]]]] = {}  # By the thread that forks.


def _before_fork() -> None:
    _copies[threading.get_ident()] = {arena: arena.copies() for arena in list(_arenas)}


def _in_parent() -> None:
    _copies.pop(threading.get_ident(), None)


def _in_child() -> None:
    copies = _copies.get(threading.get_ident(), {})  # None were made if memory ran out.
    for arena in _arenas:
        arena.make_private(copies.get(arena, []))
    for link in _links:
        link.close()
    for lender in _lenders:
        lender._start_afresh()
    _copies.clear()
    _arenas.clear()


if sys.platform == "linux":
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
