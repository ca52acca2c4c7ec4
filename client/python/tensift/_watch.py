"""Follows expressions as their resident tensors change."""

from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from typing import Any

from tensift import _wire
from tensift._arrays import Destination, TensorLike
from tensift._errors import error_for
from tensift._graph import as_built, graph_of
from tensift._operands import tensor
from tensift._program import Program, Receiver, Request
from tensift._records import Reply
from tensift._session import Outcome, Session
from tensift._transport import Terms

_MOST_INPUT_BYTES = 2 << 20  # The rest of the message is for the steps.


class Watch:
    """Each answer is a call of its own, so none waits in a buffer for a caller that is busy."""

    def __init__(
        self, session: Session, values: Sequence[TensorLike], options: Mapping[str, Any]
    ) -> None:
        session.terms(**options)  # So that a mistake in them shows now.
        self._session, self._options = session, options
        self._nodes = [as_built(tensor("x", value)) for value in values]
        self._program: Program | None = None
        self._seen: dict[str, int] = {}

    def answers(self) -> Generator[Reply, None, None]:
        while True:
            yield self._session.transport.finish(self._next())

    async def awaited_answers(self) -> AsyncGenerator[Reply, None]:
        while True:
            yield await self._next()

    async def _next(self) -> Reply:
        terms = self._session.terms(**self._options)
        if self._seen and self._options.get("timeout") is None:
            terms = terms._replace(deadline=None)
        request = Request([(node, Destination(device=node.torch_device)) for node in self._nodes])
        program = self._program = self._program or await self._compile(request, terms)
        message = _wire.message_class("WatchRequest")(
            program=program.request, seen_versions=self._seen, once=True
        ).SerializeToString()
        receiver = Receiver({program.names[node]: where for node, where in request.outputs})
        with self._session.transport.for_watch() as transport:
            await transport.persist(
                lambda: transport.stream("Watch", message, terms, receiver.take_streamed),
                terms,
                writes=False,
                can_repeat=receiver.rewind,
                endless=bool(self._seen),
            )
        reply = Outcome(request, program, receiver.response, receiver.finish()).reply()
        self._seen = {name: resident.version for name, resident in reply.residents.items()}
        return reply

    async def _compile(self, request: Request, terms: Terms) -> Program:
        program = await self._session.program(request, graph_of(self._nodes), terms)
        if program.input_bytes > _MOST_INPUT_BYTES:
            raise error_for(
                "LIMIT_EXCEEDED",
                f"the watch's operands take {program.input_bytes} bytes, and the limit is"
                f" {_MOST_INPUT_BYTES}; make them resident tensors",
            )
        program.with_elements()
        return program
