"""A program as plain data, and what each of its steps is in NumPy and in the Python client."""

from dataclasses import dataclass

import numpy as np

from tests.conformance import oracle

_ROUGH_IF_COMPLEX = (
    np.multiply,
    np.divide,
    np.square,
    np.absolute,
    np.sqrt,
    np.minimum,
    np.maximum,
)


def _elementwise(ufunc, *operands):
    """NumPy's, with a tie settled as the table of functions does: a later step may tell."""
    result = np.asarray(oracle.elementwise(ufunc, *operands))
    if ufunc not in (np.minimum, np.maximum):
        return result
    b = oracle.stored(operands[1], result.dtype)
    return np.where(result == b, b, result)


def in_numpy(operation, arguments):
    is_rough = operation in ("elementwise", "in_place") and arguments[0] in _ROUGH_IF_COMPLEX
    if is_rough and oracle.promoted(*arguments[1:]).kind == "c":
        raise TypeError  # So that another step is drawn: programs are compared by their bits.
    function = _elementwise if operation == "elementwise" else getattr(oracle, operation)
    return np.asarray(function(*arguments))


def lazily(client, operation, arguments):
    match operation, *arguments:
        case "elementwise", ufunc, *operands:
            return ufunc(*operands)
        case "in_place", ufunc, a, b:
            return oracle.IN_PLACE[ufunc](+a, b)  # The plus keeps `a` itself as it is.
        case "where", *operands:
            return np.where(*operands)
        case "full", shape, x:
            return _lazy(client, x).broadcast_to(shape)
        case _, x, *rest:
            return getattr(_lazy(client, x), operation)(*rest)


def _lazy(client, x):
    return client.lazy(x) if isinstance(x, np.ndarray) else x


def with_values(argument, replace):
    """The argument, or a tuple of them, with `replace(value)` for each Value."""
    if isinstance(argument, tuple):
        return tuple(with_values(item, replace) for item in argument)
    return replace(argument) if isinstance(argument, Value) else argument


@dataclass(eq=False, repr=False)
class Value:
    """A resident tensor as the program finds it, or a step. `array` is NumPy's result."""

    name: str
    array: np.ndarray
    operation: str | None = None  # A function of the oracle.
    arguments: tuple = ()

    @classmethod
    def of(cls, name, operation, arguments):
        array = in_numpy(operation, with_values(arguments, lambda value: value.array))
        return cls(name, array, operation, arguments)

    @property
    def shape(self):
        return self.array.shape

    @property
    def dtype(self):
        return self.array.dtype

    def operands(self):
        found = []
        with_values(self.arguments, found.append)
        return found

    def __repr__(self):
        return self.name


class Program:
    """`tensors` are the residents at the start, and `puts` replaces some of them at the end."""

    def __init__(self, tensors, values, outputs, puts):
        self.tensors, self.outputs, self.puts = tensors, outputs, puts
        self.final = tensors | puts
        needed = {*outputs, *puts.values()}
        for value in reversed(values):
            if value in needed:
                needed.update(value.operands())
        self.steps = [value for value in values if value in needed and value.operation]

    def __str__(self):
        lines = [f"{name}: {x.dtype} {x.shape}" for name, x in self.tensors.items()]
        lines += [f"{x} = {x.operation}{x.arguments}  # {x.dtype} {x.shape}" for x in self.steps]
        return "\n".join([*lines, f"execute(*{self.outputs}, put={self.puts})"])
