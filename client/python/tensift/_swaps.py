"""`client[name] = x`, in a statement that assigns several names.

Python runs `c["a"], c["b"] = c["b"], c["a"]` as two lookups and then two assignments. A lookup
gives a handle, which sees the tensor as it is, so the second assignment would store what the first
has just put there, and the old "a" would be gone.
"""

import threading
from typing import NamedTuple

from tensift._arrays import TensorLike
from tensift._errors import InvalidValueError, LostValueError
from tensift._graph import Load, Lost, Node
from tensift._lazy import Lazy
from tensift._operands import tensor
from tensift._session import Session
from tensift._variables import Variable, this_thread
from tensift._writes import Write, store_step

_ADVICE = 'to assign several names at once, use execute(put={"a": c["b"], "b": c["a"]})'


class _Copy(NamedTuple):
    """An assignment of one resident tensor to another's name."""

    source: Load
    target: Load
    writes: int  # `Scope.writes` afterwards.
    serial: int  # Larger than that of any node from before it.


_latest = threading.local()


def note_lookup(handle: Lazy) -> None:
    variable = handle._variable
    variable.is_unused = True
    this_thread().lookups.add(variable, variable.node.reads)


def assign(session: Session, name: str, x: TensorLike) -> None:
    scope, target = this_thread(), Load(session.store, name)
    source = x._variable.handle if isinstance(x, Lazy) else None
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
        _refuse_copying_back(source, target, node)

    # A lookup that nothing has used may be waiting for a later assignment of this statement.
    waiting = [v for v in scope.lookups.find([target]) if v.is_unused and not v.former]
    old = Variable(session, Node(target)) if waiting else None
    # A local array seldom belongs to a swap, so under one the old tensor stays only given room.
    optional = [old.node] if old and not node.reads else []
    session.transport.finish(Write(session, [store_step(name, node)], indices=optional).store({}))
    for variable in waiting:
        variable.former = old
    _latest.copy = source and _Copy(source, target, scope.writes, Node(target).serial)


def _refuse_copying_back(source: Load | None, target: Load, handle: Node) -> None:
    """Catches a swap through older handles, at its second assignment."""
    copy: _Copy | None = getattr(_latest, "copy", None)
    if copy and copy[:3] == (target, source, this_thread().writes) and handle.serial < copy.serial:
        raise InvalidValueError(
            f"{copy.target.name!r} has just been replaced by {target.name!r}, and a handle sees a"
            f" tensor as it is now, so this cannot finish a swap; {_ADVICE}"
        )
