"""Keeping the bystanders that are too many, too large or too faulty for their write's request."""

import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tensift._errors import (
    Error,
    LostValueError,
    NotFoundError,
    OutOfMemoryError,
    OverloadedError,
    error_for,
)
from tensift._graph import Load, Lost, Node, graph_of
from tensift._program import Request
from tensift._session import Session
from tensift._stakes import Stakes
from tensift._transport import Terms

MOST_IN_ONE_REQUEST = 32
NO_ROOM = (OutOfMemoryError, OverloadedError)

_SENT_BACK_BYTES = 64 << 10  # The server sends a bystander of this size back instead of keeping it.
_LEAST_BYTES = 1 << 10  # What even the smallest value costs to keep.
# What is raised of an expression that is itself at fault. NumPy would have refused to build it.
_FAULTS = (ValueError, TypeError, LookupError, OverflowError, LostValueError)


async def keep_unless_larger(
    session: Session, terms: Terms, stakes: Stakes, deleting: bool
) -> list[Load]:
    """Keeps the bystanders now, or returns the targets whose old tensors to keep in their place."""
    bystanders = stakes.bystanders
    terms = terms._replace(device=None)  # A bad one is the write's fault, and no bystander's.
    olds: dict[Load, int] = {}
    for source in graph_of(bystanders).values():
        if isinstance(source, Load) and source in stakes.targets and source not in olds:
            with suppress(NotFoundError):
                olds[source] = _cost(*await session.header(Node(source), terms))
    # A delete always leaves its tensor on the server, which is not where a small one belongs.
    if deleting and sum(olds.values()) <= _SENT_BACK_BYTES:
        olds = {}
    cost = 0.0

    async def measure(nodes: Sequence[Node]) -> None:
        nonlocal cost
        try:
            outcome = await session.run(Request(shapes=nodes), terms)
            cost += sum(_cost(*outcome.header(node)) for node in nodes)
        except OutOfMemoryError:
            cost = math.inf

    starts = range(0, len(bystanders), MOST_IN_ONE_REQUEST)
    batches = [bystanders[start : start + MOST_IN_ONE_REQUEST] for start in starts]
    for batch in batches if olds else ():
        await _past_faults(measure, batch)
        if cost >= sum(olds.values()):
            return list(olds)
    for batch in batches:
        try:
            await _past_faults(lambda nodes: session.keep(nodes, terms, stakes.sessions), batch)
        except NO_ROOM as error:
            if deleting and olds:  # The deleted tensor has its room already.
                return list(olds)
            raise held_up(error, batch) from None
    return []


def held_up(error: Error, nodes: Sequence[Node]) -> Error:
    named = ", ".join(map(repr, nodes[:3])) + (f" and {len(nodes) - 3} more" if nodes[3:] else "")
    return error_for(
        error.reason,
        f"{error}. The write must first keep each live expression that it would change:"
        f" {named}. Drop with del what you no longer need",
    )


async def _past_faults(
    work: Callable[[Sequence[Node]], Awaitable[None]], nodes: Sequence[Node]
) -> None:
    """Runs `work` on the sound nodes. One that is at fault will raise its error when it is used."""
    try:
        await work(nodes)
    except Error as error:
        if not isinstance(error, _FAULTS):
            raise
        if len(nodes) == 1:
            return nodes[0].settle(Lost(error.reason, str(error)))
        for node in nodes:
            await _past_faults(work, [node])


def _cost(dtype: np.dtype[Any], shape: tuple[int, ...]) -> int:
    size = math.prod(shape)
    return max(size // 8 if dtype.kind == "b" else size * dtype.itemsize, _LEAST_BYTES)
