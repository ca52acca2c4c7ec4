"""Plain TCP as a peer: one connection that takes or gives bytes, into and from one buffer."""

import contextlib
import socket
import struct
import sys
import threading

from tests.bench.peer_server import peer_server

ORDER = struct.Struct("qq")  # How many bytes follow, and how many to send back.


def receive(connection, buffer):
    return connection.recv_into(buffer, 0, socket.MSG_WAITALL) == len(buffer)


def tcp_server(size):
    return peer_server(sys.executable, "-m", __name__, str(size))


@contextlib.contextmanager
def tcp_trader(address):
    """Yields a function that sends one array's bytes and then fills another's."""
    host, port = address.split(":")
    with socket.create_connection((host, int(port))) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def trade(sent, received):
            connection.sendall(ORDER.pack(sent.nbytes, received.nbytes))
            connection.sendall(sent)
            if not receive(connection, received.data.cast("B")):
                raise ConnectionError("the TCP peer has gone")

        yield trade


def serve(listener, buffer):
    connection, order = listener.accept()[0], bytearray(ORDER.size)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while receive(connection, order):
        coming, wanted = ORDER.unpack(order)
        receive(connection, buffer[:coming])
        connection.sendall(buffer[:wanted])


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    buffer = memoryview(bytearray(b"\1") * int(sys.argv[1]))
    threading.Thread(target=serve, args=(listener, buffer), daemon=True).start()
    print(listener.getsockname()[1], flush=True)
    sys.stdin.read()
