"""Random programs over a few resident tensors. A seed decides all of one.

A program is a list of steps, each of which makes a new value from earlier ones. A write is a step
too: it makes the tensor's next value, and the former one can still be read. NumPy runs each step as
it is drawn, so that the next can fit its shape, and a statement that NumPy refuses is drawn again.
"""

import contextlib
import math
import random

import numpy as np

from tests.arrays import DTYPES, FLOATS
from tests.conformance import oracle
from tests.conformance.steps import Program, Value

MOST_STEPS = 110  # Well within what a server takes in one request.
LONG_CHAIN = 49  # More elementwise steps than one pass holds.
COMPARISONS = [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal]
CONNECTIVES = [np.logical_and, np.logical_or, np.logical_xor]
NUMBERS = [0, 1, 1, 2, 3, -1, 0.5, -1.5, 0.1, True]
SPECIALS = [0.0, -0.0, math.inf, -math.inf, math.nan, 1e-40, 3e38]
# Around the lengths of a vector, a mask word and a tile, and last of a worker's piece.
ROWS = {
    (1, 2, 3, 4, 5, 8): 60,
    (17, 63, 64, 65, 130): 28,
    (255, 257, 1025, 2051): 11.8,
    (70_001,): 0.2,
}
ROW_SHAPES = [(), (), (1,), (2,), (3,), (4,), (4,), (4,), (7,), (2, 3), (3, 1, 2)]
ALL = slice(None)

# The functions whose every bit is promised, also for the steps that follow.
_COMMON = oracle.FUNCTIONS[:9]
_EXACT = [
    f for f in oracle.FUNCTIONS if f in oracle.EXACT - {np.copysign, np.sign, np.fmin, np.fmax}
]


def generate(seed):
    return Generator(seed).program()


class Generator:
    def __init__(self, seed):
        self.random, self.elements = random.Random(seed), np.random.default_rng(seed)
        self.pick = self.random.choice
        self.values = []
        [lengths] = self.random.choices(list(ROWS), list(ROWS.values()))
        shape, dtype = (self.pick(lengths), *self.pick(ROW_SHAPES)), self.dtype()
        if self.chance(10):
            shape = shape[::-1]
        t = self.array(shape, dtype)
        u = t if self.chance(10) else self.array(shape, self.dtype() if self.chance(3) else dtype)
        w = self.array(shape[self.pick([0, 0, 1]) :] or shape, self.pick([bool, self.dtype()]))
        self.first = {name: Value(name, x) for name, x in {"t": t, "u": u, "w": w}.items()}
        self.tensors = dict(self.first)  # As the statements so far have left them.
        self.values += self.first.values()

    def program(self):
        statements = {
            self.read: 5,
            self.assign: 4,
            self.update: 4,
            self.update_whole: 2,
            self.shift: 2,
            self.blend: 2,
            self.scatter: 1,
            self.swap_parts: 1,
            self.swap_names: 1,
            self.cross: 1,
            self.replace: 1,
            self.chain: 0.4,
        }
        results, count = [], self.pick([1, 2, 2, 3, 3, 4, 6])
        while len(results) < count:
            [statement] = self.random.choices(list(statements), list(statements.values()))
            with self.undone_if_refused():
                result = statement(self.pick("tttuuw"))
                if len(self.values) > MOST_STEPS:
                    raise ValueError
                results.append(result)
        outputs = [result for result in results if result is not None]
        outputs += [self.pick(self.values) for _ in range(self.pick([0, 0, 0, 1, 2]))]
        puts = {name: x for name, x in self.tensors.items() if x is not self.first[name]}
        return Program(
            self.first, self.values, outputs if puts else [*outputs, self.values[-1]], puts
        )

    @contextlib.contextmanager
    def undone_if_refused(self):
        values, tensors = list(self.values), dict(self.tensors)
        try:
            yield
        except (IndexError, OverflowError, TypeError, ValueError):
            self.values, self.tensors = values, tensors

    def chance(self, one_in):
        return self.random.randrange(one_in) == 0

    def step(self, operation, *arguments):
        self.values.append(Value.of(f"v{len(self.values)}", operation, arguments))
        return self.values[-1]

    # Operands.

    def dtype(self):
        return self.pick(DTYPES) if self.chance(2) else np.dtype(np.float32)

    def array(self, shape, dtype):
        dtype = np.dtype(dtype)
        if dtype.kind == "b":
            return np.asarray(self.elements.random(shape) < self.pick([0.02, 0.5, 0.5, 0.98]))
        x = np.asarray(self.elements.integers(-4, 5, shape))
        if dtype in FLOATS and not self.chance(3):
            x = np.asarray(x * self.elements.random(shape))
            if self.chance(4):
                special = self.elements.choice(SPECIALS, shape)
                x = np.where(self.elements.random(shape) < 0.1, special, x)
        if self.chance(8) and x.size:  # Masks then have long runs.
            x = np.sort(x, axis=None).reshape(shape)
        return x.astype(dtype)

    def source(self):
        """Mostly a tensor as it is now, but also any earlier value."""
        return self.pick(self.values) if self.chance(3) else self.tensors[self.pick("ttuw")]

    def peer(self, x):
        """A value of x's shape, which may be x."""
        return self.pick([value for value in self.values if value.shape == x.shape])

    def operand(self, x):
        """Something that broadcasts to x."""
        match self.random.randrange(10):
            case 0 | 1 | 2 | 3:
                return self.pick(NUMBERS)
            case 4:
                shape = [self.pick([size, 1]) for size in x.shape[self.pick([0, 1]) :]]
                return self.array(shape, self.dtype() if self.chance(3) else x.dtype)
            case 5 if x.array.size:
                parts = [ALL, slice(None, None, -1), slice(0, 1), slice(-1, None)]
                return self.step("getitem", self.peer(x), tuple(self.pick(parts) for _ in x.shape))
            case 6 if x.array.size:
                return self.step("getitem", self.peer(x), tuple(map(self.position, x.shape[:1])))
        return self.peer(x)

    def function_of(self, x):
        """An elementwise step, with x's shape."""
        match self.random.randrange(10):
            case 0:
                return self.step("cast", x, self.dtype())
            case 1:
                return self.step("where", self.mask(x), *self.shuffled(x, self.operand(x)))
        ufunc = self.pick(_EXACT if self.random.randrange(3) == 0 else _COMMON)
        operands = self.shuffled(x, *(self.operand(x) for _ in range(ufunc.nin - 1)))
        return self.step("elementwise", ufunc, *operands)

    def nudged(self, x):
        """The same, but one that loses little of x. A long run of any others ends in a constant."""
        ufunc = self.pick([np.add, np.subtract, np.multiply])
        other = self.pick([-1, 3, 0.5]) if ufunc is np.multiply else self.operand(x)
        return self.step("elementwise", ufunc, *self.shuffled(x, other))

    def shuffled(self, *operands):
        return operands[:: self.pick([1, 1, -1])]

    def mask(self, x):
        """Bools of x's shape."""
        known = [v for v in self.values if v.shape == x.shape and v.dtype == bool]
        match self.random.randrange(12):
            case 0 | 1 | 2 if known:
                return self.pick(known)
            case 3 | 4:
                return self.step("elementwise", self.pick(CONNECTIVES), self.mask(x), self.mask(x))
            case 5:
                return self.step(
                    "elementwise", self.pick([np.logical_not, np.isnan, np.isfinite]), x
                )
            case 6:
                x = self.function_of(x)
            case 7 | 8:
                x = self.peer(x)
        other = self.pick(NUMBERS) if self.chance(2) else self.operand(x)
        return self.step("elementwise", self.pick(COMPARISONS), *self.shuffled(x, other))

    # Indices.

    def position(self, size):
        return self.random.randrange(-size, size)

    def span(self, size):
        start, stop = (self.pick([None, None, 1, -1, self.random.randint(0, size)]) for _ in "ab")
        return slice(start, stop, self.pick([None, None, None, 2, -1, -3]))

    def mask_along(self, x, axis):
        """A mask for one axis, from a line of x or of its like."""
        line = tuple(ALL if i == axis else self.position(size) for i, size in enumerate(x.shape))
        return self.mask(self.step("getitem", self.peer(x), line))

    def positions(self, x, axis):
        """Integers for one axis, of which some may repeat."""
        size = x.shape[axis]
        match self.random.randrange(6):
            case 0:
                return self.step("getitem", self.step("nonzero", self.mask_along(x, axis)), (0,))
            case 1:
                return self.step("cast", self.mask_along(x, axis), np.dtype(np.int32))
            case 2:
                return self.step("full", (3,), np.array(self.position(size)))
        return self.elements.integers(-size, size, self.pick([1, 2, 5, min(2 * size, 300)]))

    def index(self, x):
        axis = self.random.randrange(len(x.shape))
        before, size = (ALL,) * axis, x.shape[axis]
        match self.random.randrange(11):
            case 0 | 1 | 2:
                return (self.mask(x),)
            case 3:
                return (
                    self.mask_along(x, 0),
                    *map(self.plain_item, x.shape[1 : self.pick([1, 2])]),
                )
            case 4:
                return (*before, self.mask_along(x, axis))
            case 5:
                return (*before, self.positions(x, axis))
            case 6:
                return tuple(self.elements.integers(0, size, 4) for size in x.shape[:2])
            case 7 | 8:
                return (*before, self.position(size))
        items = [self.plain_item(size) for size in x.shape[: axis + 1]]
        if self.chance(6):
            items.insert(self.random.randint(0, len(items)), self.pick([None, ...]))
        return tuple(items)

    def plain_item(self, size):
        return self.position(size) if self.chance(4) else self.span(size)

    # Statements. Each takes the name of a tensor, and returns the output that it makes, if any.

    def read(self, name):
        x = self.source()
        for _ in range(self.random.randint(1, 4)):
            match self.random.randrange(12):
                case 0 | 1 | 2:
                    x = self.step("getitem", x, self.index(x))
                case 3:
                    x = self.step("reshape", x, self.pick([(-1,), (1, -1), x.shape[::-1]]))
                case 4:
                    x = self.step("full", (2, *x.shape), x)
                case 5:
                    x = self.step("masked_select", x, self.spread_mask(x))
                case 6:
                    x = self.step("count_nonzero", self.mask(x), self.pick([None, None, 0, -1]))
                case 7:
                    x = self.mask(x)
                case _:
                    x = self.function_of(x)
        return None if self.chance(4) else x  # Later statements can still use it.

    def spread_mask(self, x):
        """A mask that broadcasts to x."""
        return self.mask_along(x, len(x.shape) - 1) if self.chance(3) else self.mask(x)

    def write(self, name, index, value):
        x = self.tensors[name]
        # A 0-d value that does not fit is refused, where the elements of any other wrap around.
        if isinstance(value, Value | np.ndarray) and not value.shape and value.dtype != x.dtype:
            value = self.step("cast", value, x.dtype)
        self.tensors[name] = self.step("setitem", x, index, value)

    def combined(self, a, b):
        """`a += b` or its like."""
        return self.step(
            "in_place" if a.shape else "elementwise",
            self.pick(_COMMON[:4] * 2 + list(oracle.IN_PLACE)),
            a,
            b,
        )

    def assign(self, name):
        x = self.tensors[name]
        index = self.index(x)
        part = self.step("getitem", self.peer(x), index)
        self.write(name, index, self.function_of(part) if self.chance(3) else self.operand(part))

    def update(self, name):
        """`t[i] += f(t[i])`, `t[i] += u[i]` or `t[i] += 1`."""
        x = self.tensors[name]
        index = self.index(x)
        part = self.step("getitem", x, index)
        match self.random.randrange(3):
            case 0:
                other = self.function_of(part)
            case 1:
                other = self.step("getitem", self.peer(x), index)
            case _:
                other = self.operand(part)
        self.write(name, index, self.combined(part, other))

    def update_whole(self, name):
        x = self.tensors[name]
        self.tensors[name] = self.combined(x, self.operand(x))

    def shift(self, name):
        """`t[1:] += t[:-1]`, and other writes that overlap what they read."""
        x, by = self.tensors[name], self.pick([1, 1, 2, 64])
        before = (ALL,) * self.random.randrange(len(x.shape))
        spans = self.pick([(slice(by, None), slice(None, -by)), (ALL, slice(None, None, -1))])
        to, start = ((*before, span) for span in self.shuffled(*spans))
        value = self.step("getitem", x, start)
        if self.chance(2):
            value = self.combined(self.step("getitem", x, to), value)
        self.write(name, to, value)

    def blend(self, name):
        x = self.tensors[name]
        mask = self.spread_mask(x)
        if self.chance(2):
            self.tensors[name] = self.step("masked_fill", x, mask, self.pick(NUMBERS))
        else:
            self.tensors[name] = self.step("where", mask, *self.shuffled(x, self.operand(x)))

    def scatter(self, name):
        x = self.tensors[name]
        self.tensors[name] = self.step("masked_scatter", x, self.spread_mask(x), self.peer(x))

    def swap_parts(self, name):
        """`t[i], u[j] = u[j], t[i]`, where u may be t."""
        other, shape = self.pick([name, "u"]), self.tensors[name].shape
        axis = self.random.randrange(len(shape))
        i, j = ((*(ALL,) * axis, self.position(shape[axis])) for _ in "ij")
        first = self.step("getitem", self.tensors[name], i)
        self.write(name, i, self.step("getitem", self.tensors[other], j))
        self.write(other, j, first)

    def swap_names(self, name):
        self.tensors[name], self.tensors["u"] = self.tensors["u"], self.tensors[name]

    def cross(self, name):
        """Writes to two tensors, each of which reads the other as it was."""
        t, u = self.tensors["t"], self.tensors["u"]
        for written, own, other in [("t", t, u), ("u", u, t)]:
            index = self.index(own)
            part, theirs = (self.step("getitem", x, index) for x in (own, other))
            self.write(written, index, self.combined(part, theirs) if self.chance(2) else theirs)

    def replace(self, name):
        x = self.source()
        self.tensors[name] = x if self.chance(2) else self.function_of(x)

    def chain(self, name):
        x = self.tensors[name]
        index = (self.mask(x),) if self.chance(3) else (...,)
        value = self.step("getitem", x, index)
        for _ in range(LONG_CHAIN + self.random.randrange(12)):
            with self.undone_if_refused():
                value = self.function_of(value) if self.chance(12) else self.nudged(value)
        if self.chance(2):
            return value
        return self.write(name, index, value)
