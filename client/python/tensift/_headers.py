"""The dtypes and shapes that an expression remembers, so that reading them is seldom a request."""

import time
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tensift._wire import Message

Header: TypeAlias = tuple[np.dtype[Any], tuple[int, ...]]

# After this long with no word of a resident tensor, the server is asked whether it has changed.
_TRUSTED_SECONDS = 1.0


@dataclass
class Sighting:
    """A resident tensor's dtype and shape, as the latest reply that named it had them."""

    name: str
    header: tuple[int, tuple[int, ...]]
    at: float = field(default_factory=time.monotonic)
    is_current: bool = True

    @property
    def is_old(self) -> bool:
        return time.monotonic() - self.at > _TRUSTED_SECONDS


class Remembered(NamedTuple):
    """What holds of an expression for as long as each of `basis` is current."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...] | None  # None if elements decide it.
    basis: list[Sighting]


class Sightings:
    """One client's, of the tensors on which something that is remembered rests."""

    def __init__(self) -> None:
        self._by_name = weakref.WeakValueDictionary[str, Sighting]()

    def __reduce__(self) -> tuple[Any, ...]:
        return Sightings, ()  # A node that is pickled forgets too.

    def note(self, residents: Iterable[Message]) -> None:
        for resident in residents if self._by_name else ():
            if (sighting := self._by_name.get(resident.name)) is None:
                continue
            if sighting.header == _header_of(resident):
                sighting.at = time.monotonic()
            else:
                self.forget(resident.name)

    def forget(self, name: str) -> None:
        if sighting := self._by_name.pop(name, None):
            sighting.is_current = False

    def basis(self, residents: Iterable[Message]) -> list[Sighting]:
        """For what a reply that has been noted says about an expression."""
        fresh = [Sighting(resident.name, _header_of(resident)) for resident in residents]
        known = [self._by_name.setdefault(one.name, one) for one in fresh]
        for one, other in zip(fresh, known, strict=True):
            one.is_current = one.header == other.header  # Another thread may have heard more.
        return [other if one.is_current else one for one, other in zip(fresh, known, strict=True)]


def _header_of(resident: Message) -> tuple[int, tuple[int, ...]]:
    return resident.dtype, tuple(resident.shape)
