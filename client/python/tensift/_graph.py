"""An expression as plain data: a graph of nodes, which `_program` turns into one request."""

import copy
import itertools
import operator
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tensift._arrays import TorchDevice
from tensift._errors import converting

if TYPE_CHECKING:
    from tensift._headers import Remembered
    from tensift._leases import Lease
    from tensift._variables import Variable


class Store(NamedTuple):
    """Whose resident tensors a name refers to."""

    address: str
    namespace: str


class Input(NamedTuple):
    """An array that travels with the request. `role` is what the server's messages call it."""

    role: str
    array: NDArray[Any]


class Returned(NamedTuple):
    """A kept value that the server sent back, as the wire had it. It travels again unchanged."""

    dtype: int
    shape: tuple[int, ...]
    bit_packed: bool
    data: bytes


class Shape(NamedTuple):
    """An input of which only the shape travels."""

    role: str
    shape: tuple[int, ...]


class Untyped(NamedTuple):
    """A Python list, or an integer past 64 bits, that is to take the dtype of `like`.

    Only NumPy here can convert it, so a request that has one first asks what that dtype is.
    `beside_integers`, if given, stands in for the value where `like` has an integer dtype.
    """

    role: str
    value: Any
    like: "Node"
    beside_integers: Any = None

    def convert(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        with converting(self.role):
            if self.beside_integers is not None and dtype.kind in "iu":
                return np.array(self.beside_integers, np.float64)
            return np.array(self.value, dtype)


class Load(NamedTuple):
    """The version of a resident tensor that is current when the request runs."""

    store: Store
    name: str


class Recall(NamedTuple):
    """A value that the server keeps for as long as `lease` lives."""

    store: Store
    lease: "Lease"


class Lost(NamedTuple):
    """A value that cannot be had. Using it raises the error with this reason and message."""

    reason: str
    message: str


class Step(NamedTuple):
    """An operation. `fields` spells its message in dicts and lists, with nodes for value names."""

    operation: str
    fields: dict[str, Any]
    operands: tuple["Node", ...]


Source: TypeAlias = Input | Returned | Shape | Untyped | Load | Recall | Lost | Step
# Some nodes, each after its operands, with the source that each had when it was found.
Graph: TypeAlias = dict["Node", Source]

_NOTHING: frozenset[Load] = frozenset()
_MOST_RECIPE_NODES, _MOST_RECIPE_BYTES = 64, 64 << 10
_FORGOTTEN = Lost(
    "INVALID_VALUE",
    "a write has kept this large expression as a value, so it no longer follows its tensors; build"
    " it again to watch it",
)
_serial_of = operator.attrgetter("serial")
# A number larger than that of any node made so far.
next_serial = itertools.count().__next__


class Node:
    """A tensor in an expression.

    Attributes:
        source: Where its elements come from. To keep a value is to replace its node's source with
            one that has the same elements and does not depend on the tensor being written.
        serial: Larger than that of each node that it needs.
        reads: The resident tensors on which it depends, or once did.
        variable: The variable that holds it, if a program can still name it.
        follows: Whether a watch of it follows a resident tensor. A snapshot's does not.
        recipe: For one that follows and has been kept, the expression as it was built.
        remembered: Its dtype and shape, if the server has been asked.
    """

    __slots__ = (
        "_owned",
        "follows",
        "reads",
        "recipe",
        "remembered",
        "serial",
        "source",
        "torch_device",
        "variable",
    )

    def __init__(self, source: Source, torch_device: TorchDevice = None) -> None:
        self.source, self.serial, self._owned = source, next_serial(), False
        self.variable: weakref.ref[Variable] | None = None
        reads = frozenset((source,)) if isinstance(source, Load) else _NOTHING
        self.follows: bool = isinstance(source, Load)
        self.recipe: Node | None = None
        self.remembered: Remembered | None = None
        for operand in operands_of(source):
            self.follows |= operand.follows
            torch_device = torch_device or operand.torch_device
            if not operand.reads <= reads:
                reads = reads | operand.reads if reads else operand.reads
        self.reads: frozenset[Load] = reads
        self.torch_device: TorchDevice = torch_device

    def snapshot(self) -> None:
        """Stops sharing memory with the caller, for an expression that runs later."""
        if self._owned:
            return
        self._owned, source = True, self.source
        if isinstance(source, Input):
            self.source = source._replace(array=source.array.copy())
        elif isinstance(source, Untyped):
            self.source = source._replace(value=copy.deepcopy(source.value))
        for operand in operands_of(source):
            operand.snapshot()

    def settle(self, source: Source) -> None:
        """Replaces the source, and so lets go of the old one's operands."""
        if self.follows and self.recipe is None:
            self.recipe = _if_small(as_built(self))
        self.source, self._owned, self.remembered = source, True, None
        if not operands_of(source):
            self.reads = frozenset((source,)) if isinstance(source, Load) else _NOTHING

    def freeze(self) -> None:
        """Makes it a snapshot, once it depends on no resident tensor."""
        self.follows, self.recipe = False, None

    def twin(self, source: Source) -> "Node":
        """A node that can stand in this one's place in a copy of its graph."""
        node = Node(source, self.torch_device)
        node.serial, node._owned = self.serial, True
        return node

    def holder(self) -> "Variable | None":
        variable = self.variable and self.variable()
        return variable if variable and variable.node is self else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Node, (self.source,), (None, {"_owned": True})

    def __repr__(self) -> str:
        match self.source:
            case Step(operation, fields):
                name = fields.get("op") or fields.get("function", operation)
                return f"{name.removeprefix('OP_').lower()}(...)"
            case Input(_, array):
                return f"<{array.dtype.name} {array.shape}>"
            case Load(_, name):
                return f"value of {name!r}"
            case Lost():
                return "lost value"
        return "kept value"


class Expression:
    """What the operations see of a lazy tensor."""

    @property
    def _node(self) -> Node:
        raise NotImplementedError

    @property
    def _handle(self) -> Load | None:
        """The resident tensor that it is, if it is one."""
        raise NotImplementedError


def step(operation: str, **fields: Any) -> Node:
    operands, pending = [], list(fields.values())
    for value in pending:
        if (kind := type(value)) is Node:
            operands.append(value)
        elif kind is dict or kind is list:
            pending += value.values() if kind is dict else value
    return Node(Step(operation, fields, tuple(operands)))


def operands_of(source: Source) -> tuple[Node, ...]:
    if isinstance(source, Step):
        return source.operands
    return (source.like,) if isinstance(source, Untyped) else ()


def with_operands(source: Source, replace: Callable[[Node], Any]) -> Source:
    if isinstance(source, Step):
        operands = tuple(map(replace, source.operands))
        return Step(source.operation, map_nodes(source.fields, replace), operands)
    return source._replace(like=replace(source.like)) if isinstance(source, Untyped) else source


def map_nodes(fields: Any, replace: Callable[[Node], Any]) -> Any:
    """A copy of a step's fields, or of a dict or list in them, with each node replaced."""
    mapped = fields.copy()
    for key, value in fields.items() if type(fields) is dict else enumerate(fields):
        if (kind := type(value)) is Node:
            mapped[key] = replace(value)
        elif kind is dict or kind is list:
            mapped[key] = map_nodes(value, replace)
    return mapped


def graph_of(roots: Iterable[Node]) -> Graph:
    """All that the roots need. Each source is read once, since another thread may replace it."""
    found: Graph = {}
    pending = list(roots)
    for node in pending:
        if node not in found:
            found[node] = source = node.source
            pending += operands_of(source)
    return {node: found[node] for node in sorted(found, key=_serial_of)}


def as_built(root: Node) -> Node:
    """A copy of the expression that no write has kept or will keep, and so reads the tensors."""
    sources: Graph = {}
    pending = [root]
    for node in pending:
        if node not in sources:
            sources[node] = source = node.source  # Before the recipe, which `settle` sets first.
            if node.follows and node.recipe is None:
                pending += operands_of(source)
    copies: dict[Node, Node] = {}
    for node in sorted(sources, key=_serial_of):
        if node.follows:
            copies[node] = node.recipe or node.twin(with_operands(sources[node], copies.get))
        else:
            copies[node] = node
    return copies[root]


def _if_small(recipe: Node) -> Node:
    """A recipe must not hold on to what keeping a value lets go of."""
    sources = graph_of([recipe]).values()
    if (
        len(sources) <= _MOST_RECIPE_NODES
        and not any(isinstance(source, Recall | Lost) for source in sources)
        and sum(s.array.nbytes for s in sources if isinstance(s, Input)) <= _MOST_RECIPE_BYTES
    ):
        return recipe
    return recipe.twin(_FORGOTTEN)


def cuts(root: Node, most: int) -> list[list[Node]]:
    """Groups of nodes to keep, in turn, so that no request needs more than `most` steps of root."""
    graph = graph_of([root])
    steps = [node for node, source in graph.items() if isinstance(source, Step)]
    last_use = {
        operand: at for at, node in enumerate(steps) for operand in operands_of(graph[node])
    }
    return [
        [node for node in steps[end - most : end] if last_use.get(node, end) >= end]
        for end in range(most, len(steps), most)
    ]
