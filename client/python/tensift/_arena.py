"""A client's shared memory, and which parts of it are in use."""

import ctypes
import mmap
import os
import queue
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensift._wire import Bytes

ALIGNMENT = 64
_BYTES, _HUGE_PAGE = 64 << 30, 2 << 20
_TRIM_PERIOD = 5

# Linux's numbers, which not every build of Python has.
_MFD_CLOEXEC_AND_SEALING, _F_ADD_SEALS, _F_SEAL_SHRINK = 3, 1033, 2
_NO_ACCESS, _READ_WRITE, _MAP_FIXED, _MAP_NORESERVE = 0, 3, 0x10, 0x4000
_MADV_REMOVE, _MADV_DONTDUMP, _MADV_COLLAPSE = 9, 16, 25

_CGROUP_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


@cache
def _libc() -> ctypes.CDLL:
    """Python's own `mmap` cannot choose an address, and huge pages need an aligned one."""
    libc = ctypes.CDLL(None)
    span: list[Any] = [ctypes.c_void_p, ctypes.c_size_t]
    libc.mmap.argtypes = [*span, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64]
    libc.mmap.restype = ctypes.c_ssize_t
    libc.munmap.argtypes, libc.madvise.argtypes = span, [*span, ctypes.c_int]
    return libc


def _map(address: int | None, size: int, access: int, flags: int, file: int = -1) -> int:
    if (start := _libc().mmap(address, size, access, flags, file, 0)) == -1:
        raise OSError("the system has no addresses to spare")
    return int(start)


@cache
def _most_in_transit() -> int:
    """An eighth of the machine's memory, or of the container's."""
    limits = [os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits) // 8


class Block:
    """A range of the arena, which is free again once no array views it.

    One `in_transit` is the client's own. Those double what a call holds, so they have a limit.
    """

    def __init__(self, arena: "Arena", offset: int, size: int, in_transit: bool) -> None:
        self.arena, self.offset, self.size, self.in_transit = arena, offset, size, in_transit

    @property
    def __array_interface__(self) -> dict[str, Any]:
        address = self.arena.address + self.offset
        return {"version": 3, "typestr": "|u1", "shape": (self.size,), "data": (address, False)}

    @property
    def bytes(self) -> Bytes:
        return np.asarray(self)

    @property
    def pages(self) -> range:
        return range(self.offset // _HUGE_PAGE, -(-(self.offset + self.size) // _HUGE_PAGE))

    def hand_over(self, size: int) -> None:
        """Makes it the caller's, and frees all but its first bytes."""
        self.size, self.in_transit = size, False


class Arena:
    """One sparse file. Any number of threads can share it.

    Fresh pages cost several times a copy, so they are kept for the next block, and go back to the
    system after five to ten idle seconds.
    """

    def __init__(self) -> None:
        """Raises OSError if this process cannot have one."""
        import fcntl
        import resource

        limits = {resource.getrlimit(r)[0] for r in (resource.RLIMIT_AS, resource.RLIMIT_FSIZE)}
        if limits != {resource.RLIM_INFINITY} or not hasattr(_libc(), "memfd_create"):
            raise OSError("this process cannot map a large, sparse file")
        self.file = _libc().memfd_create(b"tensift", _MFD_CLOEXEC_AND_SEALING)
        if self.file < 0:
            raise OSError("the system gives this process no memory file")
        self._close_file = weakref.finalize(self, os.close, self.file)
        fcntl.fcntl(self.file, _F_ADD_SEALS, _F_SEAL_SHRINK)
        os.ftruncate(self.file, _BYTES)
        start = _map(None, _BYTES + _HUGE_PAGE, _NO_ACCESS, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        self._span = [start, _BYTES + _HUGE_PAGE]  # Of addresses.
        # Arrays may be used while the interpreter exits.
        weakref.finalize(self, lambda span: _libc().munmap(*span), self._span).atexit = False
        self.address, self._size = start + -start % _HUGE_PAGE, _BYTES
        self._remap(_READ_WRITE, mmap.MAP_SHARED, self.file)

        self._lock, self._process = threading.Lock(), os.getpid()
        # With no callbacks, since Python would swallow a Ctrl-C that came during one.
        self._blocks: list[weakref.ref[Block]] = []
        self._closing: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._held: list[tuple[Block, Callable[[], bool]]] = []
        self._populated: set[int] = set()  # The numbers of huge pages.
        self._idle: set[int] = set()  # Those that no block has used since before the last trim.

    def take(self, size: int, in_transit: bool) -> Block | None:
        """A block of one uninitialised byte or more, unless there is no room."""
        with self._lock:
            offset, transit = 0, size
            for other in self._in_use():
                if other.offset < offset + size:
                    offset = -(-(other.offset + other.size) // ALIGNMENT) * ALIGNMENT
                transit += other.size * other.in_transit
            is_too_much = offset + size > _BYTES or (in_transit and transit > _most_in_transit())
            if is_too_much or not self._close_file.alive:
                return None
            block = Block(self, offset, size, in_transit)
            if not self._populated:
                arguments = weakref.ref(self), self._closing
                threading.Thread(
                    None, _keep_trimmed, "tensift-trim", arguments, daemon=True
                ).start()
            self._idle.difference_update(block.pages)
            try:
                for page in set(block.pages) - self._populated:
                    self._populate(page)
            except OSError:
                return None
            self._blocks.append(weakref.ref(block))
            return block

    def hold_back(self, block: Block, is_free: Callable[[], bool]) -> None:
        """Keeps the block from other uses until `is_free` says so."""
        with self._lock:
            if self._close_file.alive:  # Or there are no other uses.
                self._held.append((block, is_free))

    def offset_of(self, array: NDArray[Any]) -> int | None:
        """Where the array starts, if it lies in the arena."""
        offset = array.__array_interface__["data"][0] - self.address
        return offset if 0 <= offset < self._size else None

    def trim(self) -> bool:
        """Returns whether it still has any pages."""
        with self._lock:
            for page in self._idle:
                self._free(page * _HUGE_PAGE, (page + 1) * _HUGE_PAGE)
            self._populated -= self._idle
            self._idle = self._populated.difference(*(b.pages for b in self._in_use()))
            return bool(self._populated)

    def close(self) -> None:
        """Has the trimmer shrink it. A finalizer may call this, since it takes no lock."""
        self._closing.put(None)

    def shrink(self) -> None:
        """Takes no more, and frees all that its blocks do not need, now and as each one goes."""
        with self._lock:
            if not self._close_file.alive:  # The addresses that it gave up may be another's by now.
                return
            self._close_file()
            self._held, self._populated, self._idle, end = [], set(), set(), 0
            for block in self._in_use():
                self._free(end, block.offset)
                end = block.offset + block.size
                weakref.finalize(block, self._free, block.offset, end).atexit = False
            self._free(end, _BYTES)
            start, span = self._span
            self._size = max(end + -end % _HUGE_PAGE, _HUGE_PAGE)
            self._span[1] = kept = self.address + self._size - start
            _libc().munmap(start + kept, span - kept)

    def copies(self) -> list[tuple[Block, Bytes]]:
        """The caller's blocks, each with its bytes as they are now."""
        with self._lock:
            return [(b, b.bytes.copy()) for b in self._in_use() if not b.in_transit]

    def make_private(self, copies: list[tuple[Block, Bytes]]) -> None:
        """For a forked child, whose arrays then go on in ordinary memory. It takes no more."""
        private = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
        self._remap(_READ_WRITE if copies else _NO_ACCESS, private, -1)
        self._close_file()
        for block, copy in copies:
            block.bytes[:] = copy

    def _free(self, start: int, end: int) -> None:
        """Those pages that lie wholly in the range."""
        if os.getpid() != self._process:  # A child drops blocks before its pages are private.
            return
        start, end = start + -start % mmap.PAGESIZE, end - end % mmap.PAGESIZE
        _libc().madvise(self.address + start, max(end - start, 0), _MADV_REMOVE)

    def _in_use(self) -> list[Block]:
        """In order. It needs the lock."""
        self._held = [(block, is_free) for block, is_free in self._held if not is_free()]
        blocks = [block for weak in self._blocks if (block := weak())]
        self._blocks = [weakref.ref(block) for block in blocks]
        return sorted(blocks, key=lambda block: block.offset)

    def _remap(self, access: int, flags: int, file: int) -> None:
        _map(self.address, self._size, access, flags | _MAP_FIXED, file)
        _libc().madvise(self.address, self._size, _MADV_DONTDUMP)

    def _populate(self, page: int) -> None:
        # A server takes only pages that have been written. One huge page takes a tenth of the time
        # of small ones, but only a range that has a page already can become one.
        offset = page * _HUGE_PAGE
        os.posix_fallocate(self.file, offset, 1)
        if _libc().madvise(self.address + offset, _HUGE_PAGE, _MADV_COLLAPSE):
            os.posix_fallocate(self.file, offset, _HUGE_PAGE)
            ctypes.memset(self.address + offset, 0, _HUGE_PAGE)
        self._populated.add(page)


def _keep_trimmed(weak: "weakref.ref[Arena]", closing: "queue.SimpleQueue[None]") -> None:
    while True:
        with suppress(queue.Empty):
            closing.get(timeout=_TRIM_PERIOD)
            return arena.shrink() if (arena := weak()) else None
        if not ((arena := weak()) and arena.trim()):
            return None
        del arena
