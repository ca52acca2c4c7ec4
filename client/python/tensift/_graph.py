"""An expression as plain data: a graph of nodes, which `_program` turns into one request."""

import copy
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensift._arrays import TorchDevice
from tensift._errors import converting


class Store(NamedTuple):
    """Whose resident tensors a name refers to."""

    address: str
    namespace: str


class Node:
    """A tensor in an expression. Its `depth` is greater than that of each node that it needs."""

    operands: tuple["Node", ...] = ()
    depth = 0
    torch_device: TorchDevice = None
    _owned = False

    def snapshot(self) -> None:
        """Stops sharing memory with the caller, for an expression that runs later."""
        if not self._owned:
            self._owned = True
            self._copy()

    def _copy(self) -> None:
        for node in self.operands:
            node.snapshot()


class Input(Node):
    """An array that travels with the request. `role` is what the server's messages call it."""

    def __init__(self, role: str, array: NDArray[Any], torch_device: TorchDevice = None) -> None:
        self.role, self.array, self.torch_device = role, array, torch_device

    def _copy(self) -> None:
        self.array = self.array.copy()

    def __repr__(self) -> str:
        return f"<{self.array.dtype.name} {self.array.shape}>"


class Shape(Node):
    """An input of which only the shape travels."""

    def __init__(self, role: str, shape: tuple[int, ...]) -> None:
        self.role, self.shape = role, shape


class Untyped(Node):
    """A Python list, or an integer past 64 bits, that is to take the dtype of `like`.

    Only NumPy here can convert it, so a request that has one first asks what that dtype is.
    `beside_integers`, if given, stands in for the value where `like` has an integer dtype.
    """

    def __init__(self, role: str, value: Any, like: Node, beside_integers: Any = None) -> None:
        self.role, self.value, self.like = role, value, like
        self.beside_integers = beside_integers

    def _copy(self) -> None:
        self.value = copy.deepcopy(self.value)

    def convert(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        with converting(self.role):
            if self.beside_integers is not None and dtype.kind in "iu":
                return np.array(self.beside_integers, np.float64)
            return np.array(self.value, dtype)


class Load(Node):
    """The version of a resident tensor that is current when the request runs."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name

    def __repr__(self) -> str:
        return repr(self.name)


class Step(Node):
    """An operation. `fields` spells its message in dicts and lists, with nodes for value names."""

    def __init__(self, operation: str, **fields: Any) -> None:
        self.operation, self.fields = operation, fields
        operands: list[Node] = []
        map_nodes(fields, operands.append)
        self.operands = tuple(operands)
        self.depth = 1 + max((node.depth for node in operands), default=0)
        self.torch_device = next((n.torch_device for n in operands if n.torch_device), None)

    def __repr__(self) -> str:
        return f"{self.fields.get('op', self.operation).removeprefix('OP_').lower()}(...)"


class Expression:
    """What the operations see of a lazy tensor."""

    _node: Node


def map_nodes(fields: Any, replace: Callable[[Node], Any]) -> Any:
    if isinstance(fields, Node):
        return replace(fields)
    if isinstance(fields, dict):
        return {key: map_nodes(value, replace) for key, value in fields.items()}
    if isinstance(fields, list):
        return [map_nodes(value, replace) for value in fields]
    return fields


def in_order(roots: Iterable[Node]) -> list[Node]:
    """Each node that the roots need, once, after its operands."""
    found: dict[Node, None] = {}
    pending = list(roots)
    for node in pending:
        if node not in found:
            found[node] = None
            pending += node.operands
    return sorted(found, key=lambda node: node.depth)
