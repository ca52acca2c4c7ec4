"""Writes and deletes, which first keep what they would change of their caller's expressions."""

import asyncio
import functools
import math
import weakref
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import replace
from inspect import CORO_CLOSED, getcoroutinestate
from typing import Any, TypeVar

from tensift import _operations as ops
from tensift._arrays import Destination, TensorLike
from tensift._bystanders import MOST_IN_ONE_REQUEST, NO_ROOM, held_up, keep_unless_larger
from tensift._errors import Error, converting
from tensift._graph import Load, Node, Step, graph_of, next_serial
from tensift._operands import assigned, tensor
from tensift._program import Keep, Request
from tensift._records import Resident, read_resident
from tensift._session import Outcome, Session
from tensift._stakes import Stakes, release
from tensift._text import Text
from tensift._transport import Terms
from tensift._variables import Variable, this_thread

T = TypeVar("T")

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
    transient: bool | None = None,
) -> Step:
    fields: dict[str, Any] = {
        "name": name,
        "value": value,
        "if_version": if_version,
        "if_absent": if_absent,
        "transient": transient,
    }
    if ttl is not None:
        with converting("ttl"):
            if not ttl > 0:
                raise ValueError(f"{ttl} is not a positive number of seconds; math.inf means never")
            fields["ttl_millis"] = 0 if ttl == math.inf else math.ceil(ttl * 1000)
    return Step("store", fields, (value,))


def append_step(session: Session, name: str, rows: TensorLike, if_version: int | None) -> Step:
    node = tensor("rows", assigned("rows", rows, Node(Load(session.store, name))))
    if session.awaits:
        node.snapshot()
    return Step("append", {"name": name, "rows": node, "if_version": if_version}, (node,))


class Write:
    """One write. It binds its operands when it is made, and belongs to the thread that makes it.

    Args:
        steps: From `store_step` and `append_step`.
        indices: Operands to keep if there is room.
        values: Operands to keep only if they are small, or masks.
    """

    def __init__(
        self,
        session: Session,
        steps: Sequence[Step] = (),
        *,
        outputs: Sequence[tuple[Node, Destination]] = (),
        indices: Sequence[Node] = (),
        values: Iterable[Node] = (),
        text: Text | None = None,
    ) -> None:
        self._session, self._scope = session, this_thread()
        self._request = Request(outputs, writes=steps, text=text)
        self._targets = text.named_among(self._scope.readers.tensors()) if text else set()
        self._stored: dict[Node, Load] = {}
        rows: list[Node] = []
        for operation, fields, (operand,) in steps:
            self._targets.add(target := Load(session.store, fields["name"]))
            if operation == "store":
                self._stored[operand] = target
            else:
                rows.append(operand)
        self._operands = {
            node: Keep.IF_ROOM if ops.may_be_mask(node) else Keep.IF_SMALL
            for node in (*values, *rows)
        }
        self._operands |= dict.fromkeys(indices, Keep.IF_ROOM)
        self._graph = graph_of(self._request.roots())
        self._indices, self._serial = indices, next_serial()
        self._task = _current_task() if session.awaits else None
        self._scope.writes += 1

    def call(
        self, options: Mapping[str, Any], answer: Callable[[Outcome], T]
    ) -> Coroutine[Any, Any, T]:
        """`store` for a public method. Under asyncio it is pending from now until the call ends."""

        async def run() -> T:
            return answer(await self.store(options))

        call = run()
        if self._session.awaits:
            self._over_targets = {node for node in self._graph if node.reads & self._targets}
            self._values_over_targets = self._over_targets - graph_of(self._indices).keys()
            self._scope.pending[self] = weakref.ref(call)
        return call

    async def store(self, options: Mapping[str, Any]) -> Outcome:
        return await self._in_turn(self._store, self._session.terms(**options))

    async def delete(self, name: str, if_version: int | None, terms: Terms) -> Resident:
        self._targets = {Load(self._session.store, name)}
        return await self._in_turn(functools.partial(self._delete, name, if_version), terms)

    async def _in_turn(self, write: Callable[[Stakes, Terms], Awaitable[T]], terms: Terms) -> T:
        """Runs the write while no other thread or task is keeping the same values."""
        if self._session.awaits:
            async with self._scope.turns.take(self._graph, terms, lambda: self._stakes().nodes):
                return await write(self._stakes(), terms)
        stakes = self._stakes()
        locks = stakes.lock(terms)
        try:
            return await write(self._stakes(stakes.variables) if stakes.stale else stakes, terms)
        finally:
            release(locks)

    async def _delete(
        self, name: str, if_version: int | None, stakes: Stakes, terms: Terms
    ) -> Resident:
        session = self._session
        session.sightings.forget(name)
        fields = {"namespace": session.store.namespace, "name": name, "if_version": if_version}
        if not await keep_unless_larger(session, terms, stakes, deleting=True):
            return read_resident((await session.call("DeleteTensor", terms, **fields)).tensor)
        with stakes:
            response = await session.call("DeleteTensor", terms, keep=True, **fields)
        stakes.rebase(dict.fromkeys(self._targets, session.recall(response.kept, stakes.sessions)))
        return read_resident(response.tensor)

    async def _store(self, stakes: Stakes, terms: Terms) -> Outcome:
        if len(stakes.bystanders) <= MOST_IN_ONE_REQUEST:
            try:
                return await self._keeping_values(stakes, terms)
            except Error as error:
                if not stakes.bystanders or error.reason in _UNRELATED:
                    raise
        if olds := await keep_unless_larger(self._session, terms, stakes, deleting=False):
            return await self._keeping_tensors(olds, stakes, terms)
        return await self._keeping_values(self._stakes(stakes.variables), terms)

    async def _keeping_values(self, stakes: Stakes, terms: Terms) -> Outcome:
        with stakes:
            outcome = await self._send(stakes.keeps, terms)
        stakes.settle(self._session.kept(outcome, stakes.sessions))
        return outcome

    async def _keeping_tensors(self, olds: list[Load], stakes: Stakes, terms: Terms) -> Outcome:
        loads = {Node(old): old for old in olds}
        try:
            with stakes:
                outcome = await self._send(dict.fromkeys(loads, Keep.ALWAYS), terms)
        except NO_ROOM as error:
            raise held_up(error, stakes.bystanders) from None
        kept = self._session.kept(outcome, stakes.sessions)
        stakes.rebase({old: kept[node] for node, old in loads.items()})
        return outcome

    async def _send(self, keeps: Mapping[Node, Keep], terms: Terms) -> Outcome:
        return await self._session.run(replace(self._request, keeps=keeps), terms)

    def _stakes(self, variables: Iterable[Variable] | None = None) -> Stakes:
        variables = self._variables() if variables is None else variables
        return Stakes(self._scope, self._targets, variables, self._operands, self._stored)

    def _variables(self) -> list[Variable]:
        """The thread's live expressions over the targets, and any other that the write uses."""
        found = self._scope.readers.find(self._targets)
        if found and self._scope.pending:
            bound = self._bound_by_others()
            found = [v for v in found if v.node not in bound and self._comes_after(v.node)]
        return found + [variable for node in self._graph if (variable := node.holder())]

    def _comes_after(self, node: Node) -> bool:
        """Whether the expression, or a step of it over the targets, is older than this write."""
        return node.serial < self._serial or any(
            isinstance(source, Step) and part.serial < self._serial and part.reads & self._targets
            for part, source in graph_of([node]).items()
        )

    def _bound_by_others(self) -> set[Node]:
        """What pending writes must compute in their own requests, or an update could be lost.

        For another task's write, that is all that reads its targets. For one of this task, it is
        the value, and only if a second write to the same tensor may come first.
        """
        # A call that is cancelled before it starts runs none of its code, so cannot say so itself.
        others = [
            write
            for write, ref in self._scope.pending.items()
            if write is not self and (call := ref()) and getcoroutinestate(call) != CORO_CLOSED
        ]
        writers = Counter(target for write in (self, *others) for target in write._targets)
        contested = {target for target, count in writers.items() if count > 1}
        bound: set[Node] = set()
        for write in others:
            if write._task is not self._task:
                bound |= write._over_targets
            elif not contested.isdisjoint(write._targets):
                bound |= write._values_over_targets
        return bound


def _current_task() -> object:
    try:
        return asyncio.current_task()
    except RuntimeError:  # There is no event loop yet.
        return None
