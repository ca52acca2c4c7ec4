"""Which expressions a program can still use, so that its writes know what to keep."""

import asyncio
import contextlib
import threading
import uuid
import weakref
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from tensift._errors import DeadlineError
from tensift._graph import Load, Node, graph_of
from tensift._transport import Terms

if TYPE_CHECKING:
    from tensift._session import Session
    from tensift._writes import Write

_LEAST_BETWEEN_SWEEPS = 64


class View(NamedTuple):
    """Says that NumPy would have made a view of `base`, provided that each index is one integer."""

    base: "weakref.ref[Variable] | None"  # None for a resident tensor.
    indices: tuple[Node, ...]
    outer: "View | None"  # The base's own.


class Variable:
    """What lazy tensors share that are one array to NumPy. It dies with the last of them.

    Attributes:
        handle: For a resident tensor, which one. None for an expression.
        keeping: Held by the blocking write that is keeping its value.
        is_array: Whether it is known to be an array to NumPy, and not a scalar.
        is_unused: Whether it is a handle from `client[name]` that nothing has used yet.
        former: For such a handle, the tensor that `client[name] = x` has replaced since.
        whole: For a handle, an expression for all of it, if xarray has asked for its shape.
    """

    is_array = is_unused = False
    view: View | None = None
    former: "Variable | None" = None
    whole: Node | None = None

    def __init__(self, session: "Session", node: Node, handle: Load | None = None) -> None:
        self.session, self.node, self.handle = session, node, handle
        self.keeping = threading.Lock()
        if handle is None:
            self.assign(node)

    def assign(self, node: Node) -> None:
        node.snapshot()
        self.node, node.variable = node, weakref.ref(self)
        if node.reads:
            this_thread().readers.add(self, node.reads)


class Groups:
    """Live variables, by resident tensor. The dead are swept out now and then, not as they die."""

    def __init__(self) -> None:
        self._groups: dict[Load, set[weakref.ref[Variable]]] = {}
        self._until_sweep = _LEAST_BETWEEN_SWEEPS

    def add(self, variable: Variable, tensors: Iterable[Load]) -> None:
        for tensor in tensors:
            self._groups.setdefault(tensor, set()).add(weakref.ref(variable))
            self._until_sweep -= 1
        if self._until_sweep < 0:
            alive = {key: {ref for ref in refs if ref()} for key, refs in self._groups.items()}
            self._groups = {key: refs for key, refs in alive.items() if refs}
            self._until_sweep = _LEAST_BETWEEN_SWEEPS + sum(map(len, alive.values()))

    def tensors(self) -> Iterable[Load]:
        return self._groups.keys()

    def find(self, tensors: Iterable[Load]) -> list[Variable]:
        return [v for tensor in tensors for ref in self._groups.get(tensor, ()) if (v := ref())]

    def discard(self, variables: Collection[Variable], tensors: Iterable[Load]) -> None:
        for tensor in tensors:
            refs = self._groups.pop(tensor, ())
            if rest := {ref for ref in refs if (v := ref()) and v not in variables}:
                self._groups[tensor] = rest


def timed_out_waiting() -> DeadlineError:
    return DeadlineError("the call timed out behind another that uses the same expression")


async def _wait(event: asyncio.Event, terms: Terms) -> None:
    try:
        async with asyncio.timeout(terms.seconds_left()):
            await event.wait()
    except TimeoutError:
        raise timed_out_waiting() from None


class Turns:
    """Orders the asyncio requests that share a value which one of them is about to keep.

    Otherwise another could compute the value after that write, and before its reply has come.
    A request waits only for those that took their turn before it, so none can deadlock.
    """

    def __init__(self) -> None:
        self._keepers: dict[Node, asyncio.Event] = {}
        self._users: dict[Node, set[asyncio.Event]] = {}

    @contextlib.asynccontextmanager
    async def take(
        self, roots: Collection[Node], terms: Terms, to_keep: Callable[[], Collection[Node]] = tuple
    ) -> AsyncIterator[None]:
        while True:
            kept = to_keep()
            used = [n for n in graph_of([*roots, *kept]) if n.holder() or n in self._keepers]
            if not (keeper := next(filter(None, map(self._keepers.get, used)), None)):
                break
            await _wait(keeper, terms)
        done = asyncio.Event()
        earlier = [user for node in kept for user in self._users.get(node, ())]
        self._keepers |= dict.fromkeys(kept, done)
        for node in used:
            self._users.setdefault(node, set()).add(done)
        try:
            for user in earlier:
                await _wait(user, terms)
            yield
        finally:
            done.set()
            for node in kept:
                del self._keepers[node]
            for node in used:
                self._users[node].remove(done)
                if not self._users[node]:
                    del self._users[node]


class Scope:
    """One thread's expressions, whichever clients made them.

    Threads have a scope each because a write must not keep the operands of another thread's
    statement: `t[m] += 1` would then add to an old value, and lose an update.

    Attributes:
        readers: The expressions that the thread built, by the tensors that they read.
        lookups: What `client[name]` gave it.
        pending: Its asyncio writes, each with the call that makes it.
        writes: How many writes it has begun.
    """

    def __init__(self) -> None:
        self.readers, self.lookups, self.turns = Groups(), Groups(), Turns()
        self.pending = weakref.WeakKeyDictionary["Write", weakref.ref[Coroutine[Any, Any, Any]]]()
        self.writes, self._id = 0, uuid.uuid4().hex

    @property
    def moment(self) -> str:
        """Differs between threads, and after each of this one's writes."""
        return f"{self._id}-{self.writes}"


class _Local(threading.local):
    def __init__(self) -> None:
        self.scope = Scope()


_local = _Local()


def this_thread() -> Scope:
    return _local.scope
