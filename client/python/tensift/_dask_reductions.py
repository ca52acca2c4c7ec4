"""Reductions over all of a Dask array's blocks: a part on each server, and a task that joins them.

A part keeps the reduced axes, so the parts of all the blocks can stand along the first one.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import dask.array as da
import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray

from tensift._arrays import Destination
from tensift._blocking import Tensor
from tensift._dask_blocks import task
from tensift._errors import InvalidValueError
from tensift._program import Request
from tensift._session import Session

_Arrays: TypeAlias = Sequence[NDArray[Any]]


class Reduction(NamedTuple):
    """A call of NumPy's function `name`, over `axes` that include the first."""

    name: str
    axes: tuple[int, ...]
    dtype: np.dtype[Any]  # Of the result.
    ddof: float

    def of(self, blocks: Sequence[Tensor], shape: tuple[int, ...]) -> da.Array:
        """`shape` is the result's."""
        fetched = [task(_fetch, block, self._parts(block))() for block in blocks]
        joined = delayed(functools.partial(self._join, shape), pure=False)(*fetched)
        return da.from_delayed(joined, shape, self.dtype)  # type: ignore[no-any-return]

    @property
    def _plain_name(self) -> str:
        return self.name.removeprefix("nan")

    def _parts(self, block: Any) -> list[Tensor]:
        def reduce(name: str, x: Any = block, **options: Any) -> Any:
            return getattr(np, name)(x, axis=self.axes, keepdims=True, **options)

        kind, nan = self._plain_name, self.name.removesuffix(self._plain_name)
        wide = self.dtype if self.dtype.kind in "biu" else np.result_type(self.dtype, np.float64)
        if kind in ("sum", "prod"):
            terms = np.where(np.isnan(block), kind == "prod", block) if nan else block
            return [reduce(kind, terms.astype(self.dtype), dtype=wide)]
        everywhere = np.ones_like(block, bool)
        if kind in ("mean", "var", "std"):
            exact = block * np.float64(1)
            counted = {"where": ~np.isnan(block)} if nan else {}
            count = reduce("count_nonzero", counted.get("where", everywhere))
            total = reduce("sum", exact, **counted)
            if kind == "mean":
                return [count, total]
            gaps = exact - (mean := total / count)
            return [
                count,
                total,
                mean,
                *(reduce("sum", x, **counted) for x in (gaps, (gaps * np.conj(gaps)).real)),
            ]
        if kind in ("argmin", "argmax"):
            worst = np.inf if kind == "argmin" else -np.inf
            numbers = np.where(np.isnan(block), worst, block) if nan else block
            axis = self.axes[0] if len(self.axes) == 1 else None
            place = getattr(np, kind)(numbers, axis=axis, keepdims=True)
            return [
                reduce(self.name.replace("arg", "")),
                place,
                reduce("count_nonzero", everywhere),
            ]
        return [reduce(self.name)]

    def _join(self, shape: tuple[int, ...], *fetched: _Arrays | None) -> NDArray[Any]:
        if not (found := [parts for parts in fetched if parts is not None]):
            raise InvalidValueError(f"there are no elements for {self.name} to choose from")
        parts = [np.concatenate(same) for same in zip(*found, strict=True)]
        with np.errstate(all="ignore"):
            return np.asarray(self._combine(parts)).astype(self.dtype).reshape(shape)

    def _combine(self, parts: _Arrays) -> Any:
        kind = self._plain_name
        if kind in ("argmin", "argmax"):
            extremes, places, counts = parts
            best = getattr(np, self.name)(extremes, axis=0, keepdims=True)
            return np.take_along_axis(places + np.cumsum(counts, axis=0) - counts, best, axis=0)
        if kind not in ("mean", "var", "std"):
            return _JOINS[self.name if self.name in _JOINS else kind](parts[0], axis=0)
        counts, sums = parts[:2]
        count = counts.sum(axis=0)
        mean = sums.sum(axis=0) / count
        if kind == "mean":
            return mean
        # A block's gaps are from its own mean, which was rounded, so need not add up to zero.
        shifts, gaps, squares = parts[2] - mean, parts[3], parts[4]
        about_mean = squares + (shifts.conj() * (2 * gaps + counts * shifts)).real
        squares = np.maximum(np.sum(about_mean, 0, where=counts > 0), 0)
        freedom = count - self.ddof
        variance = squares / np.where(freedom > 0, freedom, 0 if kind == self.name else np.nan)
        return np.sqrt(variance) if kind == "std" else variance


_JOINS: dict[str, Callable[..., Any]] = {
    "all": np.all,
    "any": np.any,
    "count_nonzero": np.sum,
    "max": np.max,
    "min": np.min,
    "nanmax": np.fmax.reduce,
    "nanmin": np.fmin.reduce,
    "prod": np.prod,
    "sum": np.sum,
}
_WITH_NAN_FORMS = ("argmax", "argmin", "max", "mean", "min", "prod", "std", "sum", "var")
METHODS = ("all", "any", *_WITH_NAN_FORMS)
NAMES = (*METHODS, "count_nonzero", *(f"nan{name}" for name in _WITH_NAN_FORMS))


def _fetch(block: Tensor, parts: Sequence[Tensor]) -> _Arrays | None:
    """In one request. None for a block that has no rows, and so no extreme."""
    request = Request([(part._node, Destination()) for part in parts])
    try:
        return block._session.block_on(Session.run, request).reply().outputs
    except InvalidValueError:
        if len(block):
            raise
    return None
