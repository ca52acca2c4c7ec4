"""The lazy tensors that are a Dask array's blocks, and how they reach Dask's workers."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from dask.delayed import delayed

from tensift._blocking import Client, Tensor
from tensift._endpoint import Endpoint
from tensift._graph import Load, Node, Store, graph_of
from tensift._session import Session
from tensift._transport import BlockingTransport
from tensift._variables import Variable

T = TypeVar("T")


class _SharedTransport(BlockingTransport):
    """Travels with a task, and arrives as its worker's one connection to that server."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_transport, (self.endpoint,)


@functools.cache
def _shared_transport(endpoint: Endpoint) -> BlockingTransport:
    return _SharedTransport(endpoint)


class _Block(Tensor):
    __hash__ = None  # type: ignore[assignment]  # Dask probes with hash(), which would fetch.

    def __reduce__(self) -> tuple[Any, ...]:  # type: ignore[override]
        # With each node after its operands, a long expression does not make pickle recurse.
        return _unpickle_block, (self._session, list(graph_of([self._node])), self._variable.handle)


_Block._kind = _Block


def _unpickle_block(session: Session, nodes: list[Node], handle: Load | None) -> _Block:
    return _Block(Variable(session, nodes[-1], handle))


class BlockClient(Client):
    """A client whose tensors can be pickled."""

    _tensor_class = _Block
    _transport_class = staticmethod(_shared_transport)  # type: ignore[assignment]


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    # Inside a partial, the arguments are safe from Dask's search for keys and collections.
    return delayed(functools.partial(function, *arguments), pure=False)


def fetch_graph(name: str, blocks: Sequence[Tensor], ndim: int) -> dict[Any, Any]:
    fetches = (functools.partial(Tensor.numpy, block) for block in blocks)
    return {(name, i, *[0] * (ndim - 1)): (fetch,) for i, fetch in enumerate(fetches)}


def run_all(calls: Iterable[Callable[[], T]]) -> list[T]:
    """Runs the calls in this process, at once. None is running when this returns or raises."""
    with ThreadPoolExecutor(thread_name_prefix="tensift-blocks") as pool:
        return list(pool.map(operator.call, calls))


def homes_of(blocks: Sequence[Tensor]) -> list[Store]:
    return [block._session.store for block in blocks]
