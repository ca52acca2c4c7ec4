"""What a lazy tensor is, a resident tensor's handle or an expression, and how each is written."""

import weakref
from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np

from tensift import _operations as ops
from tensift import _xarray
from tensift._arrays import TensorLike
from tensift._errors import DtypeError
from tensift._graph import Expression, Input, Load, Node, Step
from tensift._headers import Header
from tensift._operands import as_tuple
from tensift._session import Session
from tensift._variables import Variable, View
from tensift._writes import Write, store_step


class Lazy(Expression):
    _kind: type[Any]  # The public class, of which new expressions are.

    def __init__(self, variable: Variable) -> None:
        self._shared = variable
        self._before_update: Variable | None = None  # See `_update`.

    @property
    def _variable(self) -> Variable:
        if before := self._before_update:
            if before.session.block_on(Session.header, before.node)[1]:
                self._shared.is_array = True
            else:
                self._shared = before
            self._before_update = None
        return self._shared

    @property
    def _session(self) -> Session:
        return self._shared.session

    @property
    def _handle(self) -> Load | None:
        return self._shared.handle

    @property
    def _node(self) -> Node:
        variable = self._variable
        variable.is_unused, variable.former = False, None
        return variable.node

    def _then(self, node: Node) -> Self:
        tensor: Self = self._kind(Variable(self._session, node))
        return tensor

    def _view(self, node: Node) -> Self:
        """`_then` for a step that NumPy would answer with a view, unless its index has an array."""
        tensor, base = self._then(node), self._variable
        indices = _indices(node)
        if not any(
            ops.is_mask(i) or (isinstance(i.source, Input) and i.source.array.ndim) for i in indices
        ):
            tensor._shared.view = View(
                None if base.handle else weakref.ref(base), indices, base.view
            )
        return tensor

    def _value(self) -> Self:
        """An expression for this tensor as it is now, which the thread's later writes will keep."""
        return self._then(self._node.twin(self._node.source))

    def _header(self) -> Header:
        """The dtype and shape. It blocks, under asyncio too."""
        return self._session.block_on(Session.header, self._described())

    def _dtype(self) -> np.dtype[Any]:
        """It blocks too, and never runs the expression."""
        return self._session.block_on(Session.dtype, self._described())

    def _described(self) -> Node:
        """A handle asks the server each time, where an expression remembers.

        xarray asks a hundred times in one line, and takes an array's shape for fixed anyway. So it
        is told of an expression for the whole tensor.
        """
        variable = self._variable
        if not (variable.handle and _xarray.is_asking()):
            return self._node
        variable.whole = variable.whole or ops.getitem(self, ...)
        return variable.whole

    def _check(self) -> None:
        """Raises what fetching would."""
        self._session.block_on(Session.check, self._node)

    def _is_scalar(self) -> bool:
        """Whether NumPy would have a number here, which no operator changes in place."""
        variable = self._variable
        return not (variable.handle or variable.is_array or self._header()[1])

    def _resident_name(self, action: str) -> str:
        if not (handle := self._variable.handle):
            raise DtypeError(
                f"cannot {action} a lazy expression, which is a value and no resident tensor;"
                " store it with put() first, or assign into it with e[index] = value"
            )
        return handle.name

    def _assignment(
        self,
        index: Any,
        value: TensorLike,
        if_version: int | None = None,
        accumulate: np.ufunc | None = None,
    ) -> Write:
        """`self[index] = value`, or `accumulate.at(self, index, value)`, for a handle."""
        items = as_tuple(index)
        operands = [item._node for item in (index, *items) if isinstance(item, Expression)]
        node = self._assigned(items, value, accumulate)
        return self._replacement(node, value, operands, if_version)

    def _assigned(self, index: Any, value: TensorLike, accumulate: np.ufunc | None) -> Node:
        if accumulate is None:
            return ops.setitem(self, index, value)
        return ops.accumulate(accumulate, self, index, value)

    def _replacement(
        self,
        node: Node,
        value: TensorLike,
        indices: Sequence[Node] = (),
        if_version: int | None = None,
    ) -> Write:
        """A write that stores the node under this handle's name."""
        if self._session.awaits:
            node.snapshot()
        step = store_step(self._resident_name("write to"), node, if_version)
        values = [value._node] if isinstance(value, Expression) else []
        return Write(self._session, [step], indices=indices, values=values)

    def _run(self, write: Write) -> None:
        """Makes the write of a statement."""
        self._session.transport.finish(write.store({}))

    def _check_statement(self) -> None:
        """Refuses if a statement cannot write to this handle."""

    def __setitem__(self, index: Any, value: TensorLike) -> None:
        self._assign(index, value)

    def _assign(self, index: Any, value: TensorLike, accumulate: np.ufunc | None = None) -> None:
        variable = self._variable
        if variable.handle:
            self._check_statement()
            self._run(self._assignment(index, value, accumulate=accumulate))
            return
        self._refuse_if_view()
        node = self._assigned(index, value, accumulate)
        if not self._session.awaits:  # So that a mistake shows now, and leaves the value as it was.
            self._session.block_on(Session.check, node)
        variable.assign(node)

    def _update(self, ufunc: str, other: TensorLike) -> Self:
        """An operator such as `+=`.

        NumPy changes an array, which all its names then show, but makes a new number for a 0-d
        element. Which this is takes a request to find out, and seldom matters: in `t[i] += 1` the
        object is never used again. So it remembers its old value, and `_variable` decides.
        """
        variable = self._variable
        if variable.handle:
            self._check_statement()
            self._run(self._replacement(ops.elementwise(ufunc, self, other, in_place=True), other))
            return self
        node = ops.elementwise(
            ufunc, self, other, in_place=True, numpy_scalars=not variable.is_array
        )
        if variable.is_array:
            variable.assign(node)
            return self
        self._before_update = Variable(self._session, variable.node)
        variable.assign(node)
        tensor: Self = self._kind(variable)
        return tensor

    def _refuse_if_view(self) -> None:
        """NumPy would pass an assignment on to a tensor that the program can still see."""
        view = self._variable.view
        while view and all(map(self._is_integer, view.indices)):
            if view.base is None or view.base():
                raise DtypeError(
                    "cannot assign into what NumPy would have made a view, since here it is a value"
                    " of its own; write t[i, j] = x for t[i][j] = x, or assign into a copy()"
                )
            view = view.outer

    def _is_integer(self, index: Node) -> bool:
        dtype, shape = self._session.block_on(Session.header, index)
        return dtype.kind != "b" and not shape

    def __copy__(self) -> Self:
        return type(self)(
            Variable(self._session, self._session.block_on(Session.snapshot, self._node))
        )

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise DtypeError(
            "a lazy tensor cannot be pickled, since it belongs to its client; pickle t.numpy(), or"
            " the name of a resident tensor, for c[name] in the other process"
        )


def _indices(node: Node) -> tuple[Node, ...]:
    source = node.source
    return source.operands[1:] if isinstance(source, Step) and source.operation == "getitem" else ()
