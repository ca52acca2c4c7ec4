"""A TCP relay on loopback that delays every byte, as a long link would, and limits nothing else.

As a program it takes the upstream's HOST:PORT and the round trip in seconds. It prints its port,
and ends with its standard input.
"""

import contextlib
import queue
import socket
import subprocess
import sys
import threading
import time


@contextlib.contextmanager
def long_link(upstream, round_trip=0.02):
    """Yields an address that leads to `upstream`."""
    command = [sys.executable, __file__, upstream, str(round_trip)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield f"127.0.0.1:{int(process.stdout.readline())}"


def start(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def take(source, in_flight, delay):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 20):
            in_flight.put((time.monotonic() + delay, data))
    in_flight.put((time.monotonic() + delay, b""))


def deliver(in_flight, sink):
    with contextlib.suppress(OSError):
        while True:
            due, data = in_flight.get()
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            if not data:
                return sink.shutdown(socket.SHUT_WR)
            sink.sendall(data)


def relay(listener, upstream, delay):
    while True:
        near, far = listener.accept()[0], socket.create_connection(upstream)
        for source, sink in (near, far), (far, near):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            in_flight = queue.SimpleQueue()
            start(take, source, in_flight, delay)
            start(deliver, in_flight, sink)


if __name__ == "__main__":
    host, port = sys.argv[1].rsplit(":", 1)
    listener = socket.create_server(("127.0.0.1", 0))
    start(relay, listener, (host, int(port)), float(sys.argv[2]) / 2)
    print(listener.getsockname()[1], flush=True)
    sys.stdin.read()
