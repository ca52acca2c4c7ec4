"""A Dask array over lazy blocks: its graph, and how it is copied and pickled."""

import math
import uuid
from typing import Any, Self

import numpy as np
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

from tensift._blocking import Tensor
from tensift._dask_blocks import fetch_graph, run_all
from tensift._graph import Input, Node
from tensift._read_only import ReadOnlyArray, plain
from tensift._row_blocks import Rows
from tensift._variables import this_thread


class SpreadArray(ReadOnlyArray):
    """Either a handle, whose blocks are resident tensors, or an expression.

    Dask builds on an array by taking its graph, and expects that never to change its meaning. So a
    handle holds no graph. Each one that it gives out fetches expressions for the blocks as they are
    then, which the thread's later writes keep, and has a name that changes with those writes.
    """

    # `_blocks` has one tensor for each block, then one of no rows: an operation on that gives the
    # dtype and the other axes, and shows a mistake before any block is touched.
    # Equal `_origin`s mean equal expressions. Equal `_rows` mean blocks of equal lengths.
    __slots__ = ("_blocks", "_key", "_rows", "_token")
    _blocks: list[Tensor]
    _key: str
    _rows: Rows
    _token: str

    @classmethod
    def _from_blocks(cls, blocks: list[Tensor], rows: Rows, origin: str) -> Self:
        return cls._from_parts(blocks[:-1], blocks[-1].numpy(), rows, origin)

    @classmethod
    def _from_parts(
        cls, blocks: list[Tensor], empty: NDArray[Any], rows: Rows, origin: str
    ) -> Self:
        array = object.__new__(cls)
        array._blocks = [*blocks, blocks[0]._then(Node(Input("x", empty)))]
        array._rows, array._token, array._key = rows, origin, uuid.uuid4().hex
        array._chunks = (tuple(array._filled().values()), *((size,) for size in empty.shape[1:]))
        array._meta = np.empty((0,) * empty.ndim, empty.dtype)
        return array

    def _filled(self) -> dict[int, float]:
        return filled(self._rows, len(self._blocks) - 1) or {0: 0}

    def _become(self, blocks: list[Tensor]) -> None:
        """Gives an expression other elements. What was built on it has the old ones."""
        blocks = [block._value() for block in blocks[:-1]]
        blocks[0]._variable.view = self._blocks[0]._variable.view
        self._blocks = [*blocks, self._blocks[-1]]
        self._token = self._key = uuid.uuid4().hex

    @property
    def _is_handle(self) -> bool:
        return self._blocks[0].name is not None

    @property
    def _origin(self) -> str:
        return f"{self._token}-{this_thread().moment}" if self._is_handle else self._token

    @property  # type: ignore[misc]
    def _name(self) -> str:
        return f"tensift-{self._key}" + (this_thread().moment if self._is_handle else "")

    name = _name

    @property
    def dask(self) -> HighLevelGraph:
        blocks = [self._blocks[at] for at in self._filled()]
        values = [block._value() for block in blocks] if self._is_handle else blocks
        return HighLevelGraph.from_collections(
            self._name, fetch_graph(self._name, values, self.ndim)
        )

    def __dask_keys__(self) -> Any:
        self._cached_keys = None
        return super().__dask_keys__()

    @property
    def _key_array(self) -> NDArray[Any]:
        return np.array(self.__dask_keys__(), dtype=object)

    def persist(self, **kwargs: Any) -> Any:
        """As Dask's."""
        # Under another name, or the cluster would answer with these blocks after others' writes.
        return plain(self._with_blocks(self._blocks[:-1], self._token)).persist(**kwargs)

    def copy(self) -> Self:
        """A snapshot, taken now, that nobody's writes change. Large blocks stay where they are."""
        copies = run_all([block.copy for block in self._blocks[:-1]])
        return self._with_blocks(copies, uuid.uuid4().hex)

    def _with_blocks(self, blocks: list[Tensor], origin: str) -> Self:
        return self._from_parts(blocks, self._empty(), self._rows, origin)

    def _empty(self) -> NDArray[Any]:
        return np.empty((0, *self.shape[1:]), self.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_parts, (self._blocks[:-1], self._empty(), self._rows, self._token)


def filled(rows: Rows, count: int) -> dict[int, float]:
    """The lengths of the blocks that may have rows, by position. Dask's NaN means unknown."""
    lengths = [math.nan] * count if isinstance(rows, str) else rows
    return {i: length for i, length in enumerate(lengths) if length != 0}
