"""Hypothesis strategies for operands and indices.

Hypothesis chooses the structure, and a seed chooses the elements, which keeps an example cheap.
"""

import functools
import math

import numpy as np
from hypothesis import strategies as st

from tests.arrays import DTYPES, FLOATS, INTEGERS
from tests.conformance import oracle

_EDGES = [sign * 2**bits + off for bits in (7, 8, 15, 16, 31, 32, 53, 63) for off in (-1, 0, 1)
          for sign in (1, -1) if sign * 2**bits + off >= -(2**63)]  # fmt: skip
_REALS = [0.0, -0.0, 0.1, 0.5, -0.5, 3.9, -3.9, 255.9, 65504.0, 65519.0, 65520.0, 1e-7, 1e-40, -1e9,
          3e38, 1e300, 2.0**63, 2.0**64, math.inf, -math.inf, math.nan]  # fmt: skip

dtypes = st.sampled_from(DTYPES)
seeds = st.integers(0, 2**16)
scalars = st.one_of(
    st.integers(-3, 3),
    st.sampled_from(_REALS),
    st.booleans(),
    st.sampled_from([*_EDGES, 2**64 - 1]),
    st.sampled_from([1j, 0j, 2.5 + 0j, complex(math.nan, -0.0)]),
)
_sizes = st.sampled_from([2, 3, 4, 5, 1] * 3 + [0])
_short_shapes = st.lists(_sizes, max_size=2).map(tuple)
# Around the lengths of a vector, a mask word and a block of words.
_long_sizes = st.sampled_from([8, 17, 63, 64, 65, 130, 513, 4099])


def chance(draw, one_in):
    return draw(st.sampled_from(range(one_in))) == one_in - 1


@functools.cache
def _pool(dtype):
    """Small numbers, edge values and random bits, NaN payloads among them."""
    rng = np.random.default_rng(0)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "c":
        part = _pool(np.dtype(f"f{dtype.itemsize // 2}"))
        return np.stack([part, rng.permutation(part) * (rng.random(len(part)) < 0.7)], 1).view(
            dtype
        )[:, 0]
    edges = _REALS if dtype in FLOATS else [edge % 2**64 for edge in _EDGES]
    parts = [rng.integers(-3, 4, 128), np.array(edges, float if dtype in FLOATS else np.uint64)]
    bits = np.frombuffer(rng.bytes(128 * dtype.itemsize), dtype)
    return np.concatenate([*(oracle.cast(part, dtype) for part in parts), bits])


def shape(draw):
    sizes = [draw(_sizes) for _ in range(draw(st.sampled_from([2, 1, 3] * 3 + [4, 5, 0])))]
    if sizes and len(sizes) < 4 and chance(draw, 4):
        sizes[draw(st.integers(0, len(sizes) - 1))] = draw(_long_sizes)
    return tuple(sizes)


def broadcasting_to(draw, full):
    """A shape that broadcasts to `full`, or now and then one that may not."""
    kind = draw(st.integers(0, 11))
    if kind < 4:
        return full
    if kind == 11:
        return draw(_short_shapes)
    ones = draw(st.integers(0, 2 ** len(full) - 1))
    sizes = tuple(1 if ones >> axis & 1 else size for axis, size in enumerate(full))
    return sizes[draw(st.integers(0, len(full))) :] if kind < 9 else sizes


def array(draw, sizes, dtype=None):
    pool = _pool(dtype or draw(dtypes))
    return np.asarray(pool[np.random.default_rng(draw(seeds)).integers(0, len(pool), sizes)])


def mask(draw, sizes, any_dtype_one_in=30):
    if chance(draw, any_dtype_one_in):
        return array(draw, sizes)
    density = draw(st.sampled_from([0.5, 0.5, 0.7, 1.0, 0.0, 0.03, 0.97]))
    return np.asarray(np.random.default_rng(draw(seeds)).random(sizes) < density)


def operand(draw, full):
    return draw(scalars) if chance(draw, 3) else array(draw, broadcasting_to(draw, full))


def value(draw, full, dtype):
    """Something to assign to a selection of that shape and dtype."""
    kind = draw(st.integers(0, 7))
    if kind < 2:
        return draw(scalars)
    sizes = (1,) * chance(draw, 8) + broadcasting_to(draw, full)
    values = array(draw, sizes, dtype if kind < 5 else None)
    return values.tolist() if kind == 7 and sizes else values


def axis(draw, rank):
    return draw(
        st.integers(-rank - 1, rank)
        if not rank or chance(draw, 12)
        else st.integers(-rank, rank - 1)
    )


def _slice(draw, size):
    bound = st.sampled_from([*[None] * 12, *range(-6, 7), size - 1, size, -size, 2**70, -(2**63)])
    step = st.sampled_from([None, None, 1, -1, 2, -2, 3, -5, 2**63, -(2**63)])
    return slice(draw(bound), draw(bound), draw(step))


def _positions(draw, size, common):
    sizes = broadcasting_to(draw, common) if size else (0,)
    dtype = draw(st.sampled_from(INTEGERS))
    limit = max(1, min(size, 127 if dtype.itemsize == 1 else size))
    rng = np.random.default_rng(draw(seeds))
    positions = np.asarray(rng.integers(-limit if dtype.kind == "i" else 0, limit, sizes), dtype)
    return positions.tolist() if chance(draw, 4) else positions


def _index_mask(draw, sizes, common):
    if not common or chance(draw, 2) or math.prod(sizes) < common[-1]:
        return mask(draw, sizes, any_dtype_one_in=1000).astype(bool)
    # As many true elements as it takes to broadcast with the integer arrays.
    order = np.random.default_rng(draw(seeds)).permutation(math.prod(sizes))
    return (order < common[-1]).reshape(sizes)


_MISTAKES = [
    *(slice(None, None, 0), slice(0.5), 1.0, [0.0], np.array([1.5]), "a", Ellipsis),
    *(4200, -4200, 2**70, [0, 4200], np.array([-4200]), np.array([2**64 - 1], np.uint64)),
    np.ones(7, bool),
]


def index(draw, sizes):
    """An index that is mostly valid. It has at most one mistake made on purpose."""
    common = draw(_short_shapes)
    items, at, ellipsis = [], 0, False
    while len(items) < 7:
        kind = draw(st.sampled_from(":::iiaaamm.nb$" if at < len(sizes) else "$$$$$$$.nb"))
        if kind == "$":
            break
        taken = int(kind in ":ia")
        if kind == ":":
            items.append(_slice(draw, sizes[at]))
        elif kind == "i":
            items.append(draw(st.integers(-sizes[at], max(0, sizes[at] - 1))))
        elif kind == "a":
            items.append(_positions(draw, sizes[at], common))
        elif kind == "m":
            taken = draw(st.integers(1, len(sizes) - at))
            items.append(_index_mask(draw, sizes[at : at + taken], common))
        elif kind == "." and not ellipsis:
            ellipsis, taken = True, draw(st.integers(0, len(sizes) - at))
            items.append(Ellipsis)
        elif kind in "nb":
            items.append(
                None if kind == "n" else draw(st.sampled_from([True, np.array(True), False]))
            )
        at += taken
    if ellipsis:
        items += [slice(None)] * (len(sizes) - at)
    if chance(draw, 8) and outcome(lambda: np.broadcast_to(0, sizes)[tuple(items)])[1] is None:
        place = draw(st.integers(0, len(items)))
        mistake = draw(st.sampled_from(_MISTAKES))
        items[place : place + 1] = [mistake]
    return items[0] if len(items) == 1 and chance(draw, 2) else tuple(items)


def outcome(function):
    """The result and None, or None and the built-in kind of the refusal."""
    try:
        return function(), None
    except (IndexError, ValueError, TypeError, OverflowError) as error:
        kinds = (np.exceptions.AxisError, IndexError, ValueError, TypeError, OverflowError)
        return None, next(kind for kind in kinds if isinstance(error, kind))
