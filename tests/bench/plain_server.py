"""The obvious alternative to tensift: one unary grpcio method around NumPy's `x[mask]`.

A request is the bytes of float32 x, then those of the bool mask. It pays for no Protobuf message.
"""

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from tests.bench.peer_server import peer_server

UNLIMITED = [("grpc.max_send_message_length", -1), ("grpc.max_receive_message_length", -1)]


def select(request, _context):
    size = len(request) // 5
    x = np.frombuffer(request, np.float32, size)
    return x[np.frombuffer(request, bool, offset=x.nbytes)].tobytes()


def serve():
    """Prints the port, and serves until standard input ends."""
    methods = {"Select": grpc.unary_unary_rpc_method_handler(select)}
    handler = grpc.method_handlers_generic_handler("Plain", methods)
    server = grpc.server(ThreadPoolExecutor(), [handler], options=UNLIMITED)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    sys.stdin.read()
    server.stop(None)


@contextlib.contextmanager
def plain_select():
    """Starts the server in a process of its own, and yields `select(x, mask)`."""
    with (
        peer_server(sys.executable, "-m", __name__) as address,
        grpc.insecure_channel(address, UNLIMITED) as channel,
    ):
        call = channel.unary_unary("/Plain/Select")
        yield lambda x, mask: np.frombuffer(call(b"".join([x, mask])), np.float32)


if __name__ == "__main__":
    serve()
