"""Which live expressions a write would change, and how each comes through it unchanged.

A write's *operands* are its indices and its value. Each may be a temporary or a variable, and
nothing can tell which, so it is kept only where that costs little. Any other live expression over
the written tensors is a *bystander*, which is kept or else the write is refused.
"""

import threading
import weakref
from collections.abc import Collection, Iterable, Mapping

from tensift._errors import Error, LostValueError, NotFoundError
from tensift._graph import Load, Lost, Node, Source, graph_of, operands_of, with_operands
from tensift._program import Keep
from tensift._session import Session
from tensift._transport import Terms
from tensift._variables import Scope, Variable, timed_out_waiting

_NOT_KEPT = Lost(
    LostValueError.reason,
    "this expression was an operand of a write that changed it, and was too large to keep in"
    " passing; to use it afterwards, take its copy() first",
)
_IN_DOUBT = Lost(
    LostValueError.reason,
    "a write that would change this expression may have landed, and the reply with its value did"
    " not come; a copy() taken beforehand outlasts that",
)


class Stakes:
    """What one write must keep. Send the write inside `with`, then call `settle` or `rebase`.

    Attributes:
        keeps: The variables' nodes that the write would change, but for any that follows from a
            bystander.
        stored: Any that it stores whole. Such a node needs no keeping, as it can be loaded again.
    """

    def __init__(
        self,
        scope: Scope,
        targets: Collection[Load],
        variables: Iterable[Variable],
        operands: Mapping[Node, Keep],
        stores: Mapping[Node, Load],
    ) -> None:
        self._scope, self.targets = scope, targets
        # Weakly, or a refusal's traceback would keep alive what its message says to drop.
        self._nodes = {weakref.ref(variable): variable.node for variable in variables}
        self.keeps: dict[Node, Keep] = {}
        self.stored: dict[Node, Load] = {}
        live = set(self._nodes.values())
        unsafe: set[Node] = set()  # What an expression that is built on it cannot count on.
        self._graph = graph_of(live)
        for node, source in self._graph.items():
            if not self._is_target(source) and unsafe.isdisjoint(operands_of(source)):
                continue
            if node in live and node in stores:
                self.stored[node] = stores[node]
            elif node in live:
                self.keeps[node] = operands.get(node, Keep.IF_CHEAPER)
            if self.keeps.get(node) is not Keep.IF_CHEAPER:
                unsafe.add(node)

    @property
    def variables(self) -> set[Variable]:
        """Those that still have their nodes. Under asyncio one may take another meanwhile."""
        return {v for ref, node in self._nodes.items() if (v := ref()) and v.node is node}

    @property
    def sessions(self) -> set[Session]:
        return {variable.session for variable in self.variables}

    def lock(self, terms: Terms) -> list[threading.Lock]:
        """Waits for other threads that are keeping the same values, and returns the locks to free.

        Otherwise the later of two writes would compute such a value from what the earlier left.
        """
        nodes, left = set(self.nodes), terms.seconds_left()
        held: list[threading.Lock] = []
        try:
            for lock in sorted((v.keeping for v in self.variables if v.node in nodes), key=id):
                if not lock.acquire(timeout=-1 if left is None else max(left, 0)):
                    raise timed_out_waiting()
                held.append(lock)
        except BaseException:
            release(held)
            raise
        return held

    @property
    def stale(self) -> bool:
        """Whether another thread has kept any of the nodes since these stakes were found."""
        return any(node.source is not self._graph[node] for node in self.nodes)

    @property
    def nodes(self) -> list[Node]:
        return [*self.keeps, *self.stored]

    @property
    def bystanders(self) -> list[Node]:
        return [node for node, keep in self.keeps.items() if keep is Keep.IF_CHEAPER]

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None and (not isinstance(error, Error) or error.outcome_unknown):
            for node in self.nodes:
                node.settle(_IN_DOUBT)

    def settle(self, kept: Mapping[Node, Source]) -> None:
        """After a write that kept the values."""
        for node in self.keeps:
            node.settle(kept.get(node, _NOT_KEPT))
        self._scope.readers.discard(self.variables, self.targets)
        for node, load in self.stored.items():
            node.settle(load)
            for variable in self.variables:
                if variable.node is node:
                    self._scope.readers.add(variable, [load])

    def rebase(self, olds: Mapping[Load, Source]) -> None:
        """After a write that kept the old tensors. Nodes that others may be using are copied."""
        live = set(self._nodes.values())
        moved: dict[Node, Node] = {}
        for node, source in graph_of(live).items():
            if isinstance(source, Load) and source in self.targets:
                missing = Lost(NotFoundError.reason, f"there was no tensor {source.name!r}")
                source = olds.get(source, missing)
            elif not moved.keys().isdisjoint(operands_of(source)):
                source = with_operands(source, lambda operand: moved.get(operand, operand))
            else:
                continue
            if node in live:
                node.settle(source)
            moved[node] = node if node in live else node.twin(source)
        self._scope.readers.discard(self.variables, self.targets)

    def _is_target(self, source: Source) -> bool:
        return isinstance(source, Load) and source in self.targets


def release(locks: Iterable[threading.Lock]) -> None:
    for lock in locks:
        lock.release()
