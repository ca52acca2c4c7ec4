"""The leases on the values that a server keeps for one client."""

import contextlib
import functools
import os
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from tensift._errors import Error
from tensift._transport import BlockingTransport, Terms
from tensift._wire import message_class

_RENEWALS_PER_TERM = 6  # So that several may fail before a value is lost.
_LONGEST_PAUSE = 1.0  # Seconds for which a dropped value waits for a request to carry its id.
_IDS_PER_CALL = 1000


class Lease:
    """Keeps one value on the server for as long as this object lives, and one of its clients.

    Once it is pickled, nobody can know when the last copy is gone. Then the value is never
    released, and lapses when nobody renews it.
    """

    def __init__(
        self, owners: Sequence["Leases"], id: str, seconds: float, pickled: bool = False
    ) -> None:
        self.id, self._owners, self._seconds, self._pickled = id, owners, seconds, pickled
        for owner in owners:
            owner._add(id, seconds, shared=pickled or len(owners) > 1)

    def __del__(self) -> None:
        for owner in self._owners:
            owner._ended.append((self.id, self._pickled))

    def __reduce__(self) -> tuple[Any, ...]:
        self._pickled = True
        for owner in self._owners:
            owner._shared.add(self.id)
        return Lease, (self._owners[:1], self.id, self._seconds, True)


class Leases:
    """Renews the live leases, from a thread that runs only while there are some."""

    def __init__(self, transport: BlockingTransport, namespace: str) -> None:
        self._transport, self._namespace, self._process = transport, namespace, os.getpid()
        # A finalizer may run inside any critical section, so it only appends here.
        self._ended: deque[tuple[str, bool]] = deque()  # Each id, and whether it was pickled.
        self._shared: set[str] = set()  # What another client or process may need after `close`.
        self._lock = threading.Lock()  # Guards the three below.
        self._holders: dict[str, int] = {}  # The number of Lease objects for each id.
        self._period = 0.0  # Seconds between renewals.
        self._renewing = False
        self._closed = threading.Event()

    def __reduce__(self) -> tuple[Any, ...]:
        return _of_this_process, (self._transport, self._namespace)

    @property
    def closed(self) -> bool:
        return self._closed.is_set()

    def take_dropped(self) -> list[str]:
        """Ids for the caller to release. If that fails, their leases lapse."""
        dropped: list[str] = []
        if not self._ended or self._process != os.getpid():  # A forked child owns none.
            return dropped
        with self._lock:
            while self._ended and len(dropped) < _IDS_PER_CALL:
                id, pickled = self._ended.popleft()
                if (others := self._holders.pop(id, 0) - 1) > 0:
                    self._holders[id] = others
                    continue
                self._shared.discard(id)
                if not pickled:
                    dropped.append(id)
        return dropped

    def close(self) -> None:
        """Releases every value that is not shared."""
        self._closed.set()
        with self._lock:
            ids, self._holders = list(self._holders.keys() - self._shared), {}
        if self._process == os.getpid():
            self._send("release", ids, _LONGEST_PAUSE)

    def _add(self, id: str, seconds: float, shared: bool) -> None:
        with self._lock:
            self._holders[id] = self._holders.get(id, 0) + 1
            if shared:
                self._shared.add(id)
            self._period = seconds / _RENEWALS_PER_TERM
            start, self._renewing = not self._renewing, True
        if start:
            threading.Thread(target=self._renew, name="tensift-leases", daemon=True).start()

    def _renew(self) -> None:
        renewed = time.monotonic()
        while not self._closed.wait(min(self._period, _LONGEST_PAUSE)):
            self._send("release", self.take_dropped(), self._period)
            with self._lock:
                if not self._holders:
                    self._renewing = False
                    return
                due = time.monotonic() >= renewed + self._period
                ids = list(self._holders) if due else []
            if due:
                renewed = time.monotonic()
                self._send("renew", ids, self._period)

    def _send(self, field: str, ids: Sequence[str], timeout: float) -> None:
        transport, terms = self._transport, Terms(time.monotonic() + timeout, ())
        for start in range(0, len(ids), _IDS_PER_CALL):
            fields = {"namespace": self._namespace, field: ids[start : start + _IDS_PER_CALL]}
            request = message_class("RenewLeasesRequest")(**fields).SerializeToString()
            with contextlib.suppress(Error):  # A value that is lost says so when it is used.
                transport.finish(transport.ask("RenewLeases", request, terms, writes=False))


# What is unpickled for one server shares one renewing thread.
@functools.cache
def _of_this_process(transport: BlockingTransport, namespace: str) -> Leases:
    return Leases(transport, namespace)
