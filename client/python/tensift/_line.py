"""A blocking gRPC channel that survives Ctrl-C.

grpcio is Python code with locks. An exception from a signal handler can leave one of them held, and
then any later use of the channel waits for ever. So a channel that has seen one is *retired*.
"""

import threading
import weakref
from collections.abc import Callable
from typing import Any

import grpc

from tensift._endpoint import Endpoint
from tensift._errors import Error

# What a call raises when grpcio's own code has run its course.
ORDERLY = (grpc.RpcError, Error)

_PATIENCE = 0.2  # Seconds.


def without_hanging(work: Callable[[], object]) -> None:
    """Does work that may never end, and waits only a moment for it."""
    thread = threading.Thread(target=work, name="tensift-retire", daemon=True)
    thread.start()
    thread.join(_PATIENCE)


class Line:
    """Each call holds its line until it has ended."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.channel: Any = endpoint.open(grpc)

    def future_of(self, path: str) -> Any:
        """What begins a unary call, and returns its future."""
        return self.channel.unary_unary(path).future

    def retire(self) -> None:
        """Closes the channel once other threads' calls have let go of it."""
        weakref.finalize(self, without_hanging, self.channel.close).atexit = False
