"""`client[name] = x`, in a statement that assigns several names.

Python runs `c["a"], c["b"] = c["b"], c["a"]` as two lookups and then two assignments. A lookup
gives a handle, which sees the tensor as it is, so the second assignment would store what the first
has just put there, and the old "a" would be gone.
"""

import threading

from tensift._arrays import TensorLike
from tensift._errors import InvalidValueError, LostValueError
from tensift._graph import Load, Lost, Node, next_serial
from tensift._lazy import Lazy
from tensift._operands import tensor
from tensift._session import Session
from tensift._variables import Variable, this_thread
from tensift._writes import Write, store_step

_ADVICE = 'to assign several names at once, use execute(put={"a": c["b"], "b": c["a"]})'


class _Copies(threading.local):
    """The thread's latest assignments of handles, with no other write between or since."""

    def __init__(self) -> None:
        self.sources: dict[Load, Load] = {}  # By target. They form no ring.
        self.serial = 0  # Larger than that of any node from before the first.
        self.writes = -1  # `Scope.writes` after the last.

    def leads(self, name: Load, origin: Load) -> bool:
        """Whether `name` is `origin`, or was assigned from it, directly or through others."""
        while name != origin and name in self.sources:
            name = self.sources[name]
        return name == origin


_copies = _Copies()


def note_lookup(handle: Lazy) -> None:
    variable = handle._variable
    variable.is_unused = True
    this_thread().lookups.add(variable, variable.node.reads)


def assign(session: Session, name: str, x: TensorLike) -> None:
    scope, target = this_thread(), Load(session.store, name)
    source = x._variable.handle if isinstance(x, Lazy) else None
    if _copies.writes != scope.writes:
        _copies.sources, _copies.serial = {}, next_serial()
    closes_a_ring = source is not None and _copies.leads(source, target)
    if source and (former := x._variable.former):
        if isinstance(former.node.source, Lost):
            raise LostValueError(
                f"{source.name!r} has been replaced since it was looked up; {_ADVICE}"
            )
        node = former.node
    elif source == target:
        return  # `client[name] += 1` has made its write, and Python assigns the tensor to itself.
    else:
        node = tensor("x", x)
        if source and closes_a_ring and node.serial < _copies.serial:
            raise InvalidValueError(
                f"{source.name!r} has just been replaced by {_copies.sources[source].name!r}, and"
                f" a handle sees a tensor as it is now, so this cannot finish a swap; {_ADVICE};"
                " to copy the tensor as it is now, look its name up again"
            )

    # A lookup that nothing has used may be waiting for a later assignment of this statement.
    waiting = [v for v in scope.lookups.find([target]) if v.is_unused and not v.former]
    old = Variable(session, Node(target)) if waiting else None
    # A local array seldom belongs to a swap, so under one the old tensor stays only given room.
    optional = [old.node] if old and not node.reads else []
    session.transport.finish(Write(session, [store_step(name, node)], indices=optional).store({}))
    for variable in waiting:
        variable.former = old
    if source and not closes_a_ring:
        _copies.sources[target], _copies.writes = source, scope.writes
