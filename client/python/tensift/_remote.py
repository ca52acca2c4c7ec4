"""One definition of a method for both clients: blocking on one, and awaited on the other."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

P = ParamSpec("P")
T = TypeVar("T", covariant=True)


class Blocking:
    """Marks the classes whose remote methods return their results."""


class Awaiting:
    """Marks the classes whose remote methods return coroutines."""


class RemoteMethod(Protocol[P, T]):
    """Tells a type checker what `remote` makes."""

    @overload
    def __get__(self, instance: None, owner: type) -> Callable[Concatenate[Any, P], Any]: ...
    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, instance: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...


def remote(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> RemoteMethod[P, T]:
    """Makes one coroutine a blocking method of the blocking classes and stay one on the others."""

    @functools.wraps(method)
    def run(self: Any, *args: P.args, **kwargs: P.kwargs) -> Any:
        return self._session.transport.finish(method(self, *args, **kwargs))

    return cast("RemoteMethod[P, T]", run)
