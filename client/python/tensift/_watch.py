"""Follows expressions as their resident tensors change."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any, cast

from tensift import _wire
from tensift._arrays import Destination, TensorLike
from tensift._errors import Error, InvalidValueError, error_for
from tensift._graph import Expression, Node, as_built, graph_of
from tensift._program import Program, Request
from tensift._receiver import Receiver
from tensift._records import Reply
from tensift._session import Outcome, Session
from tensift._text import Text
from tensift._transport import Terms

_MOST_INPUT_BYTES = 2 << 20  # The rest of the message is for the steps.


class BaseWatch:
    """Each answer is a call of its own, so none waits in a buffer for a caller that is busy.

    After an error or a cancellation, asking again goes on from the last answer.
    """

    def __init__(
        self,
        session: Session,
        values: Sequence[TensorLike],
        variables: Mapping[str, TensorLike] | None,
        options: Mapping[str, Any],
    ) -> None:
        session.terms(**options)  # So that a mistake in them shows now.
        self._session, self._options = session, options
        self._nodes: list[Node] = []
        self._text: Text | None = None
        if len(values) == 1 and isinstance(values[0], str):
            self._text = Text(session.store, values[0], variables or {})
            for name, node in self._text.nodes.items():
                node.snapshot()
                self._text.nodes[name] = as_built(node)
        elif variables:
            raise InvalidValueError("only a text has variables")
        else:
            self._nodes = [as_built(_followed(value)) for value in values]
        self._program: Program | None = None
        self._seen: dict[str, int] = {}
        self._closed = False

    async def _next(self, began: Callable[[Any], None] | None = None) -> Reply:
        terms = self._session.terms(**self._options)._replace(began=began)
        if self._seen and self._options.get("timeout") is None:
            terms = terms._replace(deadline=None)
        outputs = [(node, Destination(device=node.torch_device)) for node in self._nodes]
        request = Request(outputs, text=self._text)
        program = self._program = self._program or await self._compile(request, terms)
        message = _wire.message_class("WatchRequest")(
            program=program.request, seen_versions=self._seen, once=True
        ).SerializeToString()
        receiver = Receiver(request, program)
        with self._session.transport.for_watch() as transport:
            await transport.persist(
                lambda: transport.stream("Watch", message, terms, receiver.take_streamed),
                terms,
                writes=False,
                can_repeat=lambda: receiver.rewind() and not self._closed,
                endless=bool(self._seen),
            )
        self._session.sightings.note(receiver.response.residents)
        reply = Outcome(request, program, receiver.response, receiver.finish()).reply()
        self._seen = {name: resident.version for name, resident in reply.residents.items()}
        return reply

    async def _compile(self, request: Request, terms: Terms) -> Program:
        program = await self._session.program(request, graph_of(request.roots()), terms)
        if program.input_bytes > _MOST_INPUT_BYTES:
            raise error_for(
                "LIMIT_EXCEEDED",
                f"the watch's operands take {program.input_bytes} bytes, and the limit is"
                f" {_MOST_INPUT_BYTES}; make them resident tensors",
            )
        program.with_elements()
        return program


class Watch(BaseWatch, Iterator[Reply]):
    """What `Client.watch` returns."""

    _call: Any = None

    def __next__(self) -> Reply:
        try:
            if not self._closed:
                return cast("Reply", self._session.transport.finish(self._next(self._note)))
        except Error:
            if not self._closed:
                raise
        finally:
            self._call = None
        raise StopIteration

    def close(self) -> None:
        """Ends the iteration, also from another thread while it waits."""
        self._closed = True
        if call := self._call:
            call.cancel()

    def _note(self, call: Any) -> None:
        self._call = call
        if self._closed:
            call.cancel()


class AsyncWatch(BaseWatch, AsyncIterator[Reply]):
    """What `AsyncClient.watch` returns. To end a wait, cancel its task."""

    async def __anext__(self) -> Reply:
        if self._closed:
            raise StopAsyncIteration
        return await self._next()

    async def aclose(self) -> None:
        """Ends the iteration."""
        self._closed = True


def _followed(value: TensorLike) -> Node:
    if isinstance(value, Expression) and value._node.follows:
        return value._node
    raise InvalidValueError(
        f"there is nothing to watch in this {type(value).__name__}, which is no expression over a"
        " resident tensor. What NumPy or Python computes, such as int(m.sum()) or len(t), is"
        " computed once; m.sum() follows, and each reply's `residents` has the shapes"
    )
