"""Stores and deletes, which first keep what they would change of their caller's expressions."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

from tensift import _operations as ops
from tensift._arrays import Destination
from tensift._bystanders import MOST_IN_ONE_REQUEST, NO_ROOM, held_up, keep_unless_larger
from tensift._errors import Error, converting
from tensift._graph import Load, Node, graph_of
from tensift._program import Keep, Request
from tensift._records import Resident, read_resident
from tensift._session import Outcome, Session
from tensift._stakes import Stakes
from tensift._transport import Terms
from tensift._variables import Variable, this_thread

# The reasons for a failure in which no bystander can have had a part.
_UNRELATED = (
    "VERSION_MISMATCH",
    "ALREADY_EXISTS",
    "UNAUTHENTICATED",
    "PERMISSION_DENIED",
    "UNREACHABLE",
    "DEADLINE_EXCEEDED",
    "OUTCOME_UNKNOWN",
)


def store_step(
    name: str,
    value: Node,
    if_version: int | None = None,
    if_absent: bool = False,
    ttl: float | None = None,
) -> dict[str, Any]:
    fields = {"name": name, "value": value, "if_version": if_version, "if_absent": if_absent}
    if ttl is None:
        return fields
    with converting("ttl"):
        if not ttl > 0:
            raise ValueError(f"{ttl} is not a positive number of seconds; math.inf means never")
        return fields | {"ttl_millis": 0 if ttl == math.inf else math.ceil(ttl * 1000)}


class Write:
    """One write. It binds its operands when it is made, and belongs to the thread that makes it.

    Attributes:
        graph: All that it computes. Other asyncio writes keep none of that while it is pending.
    """

    def __init__(
        self,
        session: Session,
        stores: Sequence[Mapping[str, Any]] = (),
        *,
        outputs: Sequence[tuple[Node, Destination]] = (),
        indices: Iterable[Node] = (),
        values: Iterable[Node] = (),
    ) -> None:
        self._session, self._scope = session, this_thread()
        self._stores, self._outputs = stores, outputs
        self._targets: set[Load] = set()
        self._stored: dict[Node, Load] = {}
        for store in stores:
            self._stored[store["value"]] = target = Load(session.store, store["name"])
            self._targets.add(target)
        self._operands = {
            node: Keep.IF_ROOM if ops.is_mask(node) else Keep.IF_SMALL for node in values
        }
        self._operands |= dict.fromkeys(indices, Keep.IF_ROOM)
        self.graph = graph_of([*self._stored, *(node for node, _ in outputs)])
        self._scope.writes += 1
        if session.awaits:
            self._scope.pending.add(self)

    async def store(self, options: Mapping[str, Any]) -> Outcome:
        terms = self._session.terms(**options)
        if not self._session.awaits:
            return await self._store(terms)
        try:
            async with self._turn(terms):
                return await self._store(terms)
        finally:
            self._scope.pending.discard(self)

    async def delete(self, name: str, if_version: int | None, terms: Terms) -> Resident:
        session = self._session
        self._targets = {Load(session.store, name)}
        fields = {"namespace": session.store.namespace, "name": name, "if_version": if_version}
        async with self._turn(terms):
            stakes = self._stakes()
            if not await self._keep_apart(stakes, terms, deleting=True):
                return read_resident((await session.call("DeleteTensor", terms, **fields)).tensor)
            with stakes:
                response = await session.call("DeleteTensor", terms, keep=True, **fields)
            stakes.rebase(
                dict.fromkeys(self._targets, session.recall(response.kept, stakes.variables))
            )
            return read_resident(response.tensor)

    async def _store(self, terms: Terms) -> Outcome:
        stakes = self._stakes()
        if len(stakes.bystanders) <= MOST_IN_ONE_REQUEST:
            try:
                return await self._keeping_values(stakes, terms)
            except Error as error:
                if not stakes.bystanders or error.reason in _UNRELATED:
                    raise
        if olds := await self._keep_apart(stakes, terms, deleting=False):
            return await self._keeping_tensors(olds, stakes, terms)
        return await self._keeping_values(self._stakes(stakes.variables), terms)

    async def _keeping_values(self, stakes: Stakes, terms: Terms) -> Outcome:
        with stakes:
            outcome = await self._send(stakes.keeps, terms)
        stakes.settle(self._session.kept(outcome, stakes.variables))
        return outcome

    async def _keeping_tensors(self, olds: list[Load], stakes: Stakes, terms: Terms) -> Outcome:
        loads = {Node(old): old for old in olds}
        try:
            with stakes:
                outcome = await self._send(dict.fromkeys(loads, Keep.ALWAYS), terms)
        except NO_ROOM as error:
            raise held_up(error, stakes.bystanders) from None
        kept = self._session.kept(outcome, stakes.variables)
        stakes.rebase({old: kept[node] for node, old in loads.items()})
        return outcome

    async def _keep_apart(self, stakes: Stakes, terms: Terms, deleting: bool) -> list[Load]:
        return await keep_unless_larger(
            self._session, terms, stakes.bystanders, self._targets, deleting
        )

    async def _send(self, keeps: Mapping[Node, Keep], terms: Terms) -> Outcome:
        return await self._session.run(Request(self._outputs, (), keeps, self._stores), terms)

    def _turn(self, terms: Terms) -> AbstractAsyncContextManager[None]:
        if not self._session.awaits:
            return nullcontext()
        return self._scope.turns.take(self.graph, terms, lambda: self._stakes().nodes)

    def _stakes(self, variables: Iterable[Variable] | None = None) -> Stakes:
        variables = self._variables() if variables is None else variables
        return Stakes(self._scope, self._targets, variables, self._operands, self._stored)

    def _variables(self) -> list[Variable]:
        """The thread's live expressions over the targets, and any other that the write uses."""
        found = self._scope.readers.find(self._targets)
        if found and self._scope.pending:
            bound = {
                node for write in self._scope.pending if write is not self for node in write.graph
            }
            found = [v for v in found if v.node not in bound or v.node in self.graph]
        return found + [variable for node in self.graph if (variable := node.holder())]
